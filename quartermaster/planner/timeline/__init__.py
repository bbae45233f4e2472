"""When: demand over time, kept folded where it recurs."""
