"""Profiles from usage history, overuse and its correction, pool sizing and backtests."""
