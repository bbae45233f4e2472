"""Accounts, sessions, signing keys and the audit log."""
