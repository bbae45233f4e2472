"""Admission control: whether a part fits in a pool, and what would. See docs/planner.md."""
