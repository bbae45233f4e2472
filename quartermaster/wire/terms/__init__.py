"""The terms of an offer."""
