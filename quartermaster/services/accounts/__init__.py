"""Accounts, sign-in and the site's signing key."""
