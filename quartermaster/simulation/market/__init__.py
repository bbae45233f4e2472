"""Simulate a hybrid market of leases and an auction."""
