"""Who gives way when a pool has promised more than it has."""
