"""Usage reports, reviews and rationing."""
