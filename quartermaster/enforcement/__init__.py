"""Enforcement: the reconciler, and the back ends that give tenants what they reserved."""
