"""The operations of each port type."""
