"""Samples of usage, and what counts against quotas."""
