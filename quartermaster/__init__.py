"""Probabilistic capacity reservations over WS-Agreement."""
