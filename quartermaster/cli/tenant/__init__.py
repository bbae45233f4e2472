"""The commands of tenants."""
