"""A slow, plain planner in exact fractions. It reads the product's values and none of its logic."""
