"""Leases beside an auction, simulated."""
