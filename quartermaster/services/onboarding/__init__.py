"""From a usage history to tenants with accounts and agreements."""
