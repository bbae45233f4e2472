"""Booking at several sites, all or nothing."""
