"""The site file: a site's pools and settings in TOML."""
