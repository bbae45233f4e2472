"""Pools, maintenance, preemption and overload."""
