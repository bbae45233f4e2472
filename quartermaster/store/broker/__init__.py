"""A broker's peers, sub-agreements and forwarded offers."""
