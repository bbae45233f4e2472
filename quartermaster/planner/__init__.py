"""Does it fit, and what would? No I/O and no clock. docs/planner.md gives the reasoning."""
