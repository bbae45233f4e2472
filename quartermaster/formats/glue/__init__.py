"""Pools in GLUE directories."""
