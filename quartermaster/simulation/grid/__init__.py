"""Usage SLAs tried on a simulated grid of sites."""
