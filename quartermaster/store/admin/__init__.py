"""Settings, backups, retention and statistics."""
