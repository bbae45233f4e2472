"""What running parts get, and the guarantees on it."""
