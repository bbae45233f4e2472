"""An offer as a tenant writes it."""
