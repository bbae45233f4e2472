"""Calling the peer sites, and what is known of them."""
