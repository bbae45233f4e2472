"""Collecting the sites' offers, and choosing among them."""
