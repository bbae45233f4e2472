"""WS-BaseNotification, and the site's call-backs."""
