"""Serving HTTP under gunicorn."""
