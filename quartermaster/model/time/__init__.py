"""Instants, time zones, calendars and occurrences."""
