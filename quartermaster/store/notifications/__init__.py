"""Subscriptions and the outbox."""
