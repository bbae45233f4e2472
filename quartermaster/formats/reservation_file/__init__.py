"""The reservation file: an offer in TOML."""
