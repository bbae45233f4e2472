"""Publish, import and search for pools in GLUE directories."""
