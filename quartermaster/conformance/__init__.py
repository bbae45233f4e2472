"""Checks of any WS-Agreement factory against the standards, over plain HTTP."""
