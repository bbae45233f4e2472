"""How much: distributions of demand, their sums and bounds."""
