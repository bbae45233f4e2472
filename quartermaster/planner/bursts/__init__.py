"""Demand above the floor: how long it is assured, and who gets it when the pool is short."""
