"""Negotiating, booking, changing and ending agreements."""
