"""Money, prices, bank accounts and auctions."""
