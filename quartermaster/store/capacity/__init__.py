"""Pools, their ledger entries, maintenance and degradations."""
