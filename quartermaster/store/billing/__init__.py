"""The bank, bids, and what the billing export reads."""
