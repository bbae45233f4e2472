"""Allotments, what was delivered, and guarantee verdicts."""
