"""Agreements, negotiations and tickets."""
