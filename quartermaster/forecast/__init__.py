"""From usage history to profiles, and from profiles to a promise that can be checked."""
