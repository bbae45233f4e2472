"""The database, which is the truth. SQL ends here."""
