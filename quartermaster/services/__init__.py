"""The use cases, one transaction each. The time is always an argument."""
