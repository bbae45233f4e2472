"""Placement: where and when an offer fits, and what to offer if it does not."""
