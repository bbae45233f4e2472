"""The amount of demand: probability distributions, their sums, and bounds on them."""
