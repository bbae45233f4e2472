"""Offers, agreements, their parts, and negotiations."""
