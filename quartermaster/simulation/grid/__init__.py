"""Simulate usage SLAs on a grid of sites."""
