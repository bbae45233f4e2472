"""The bank, bids, payments and the billing export."""
