"""The operator's description of a site."""
