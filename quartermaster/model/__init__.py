"""Values and their rules. No I/O and no clock."""
