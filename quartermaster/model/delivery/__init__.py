"""What tenants really get and use, and the guarantees on it."""
