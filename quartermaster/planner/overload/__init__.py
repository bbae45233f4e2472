"""Overload: which parts give way when a pool has promised more than it has."""
