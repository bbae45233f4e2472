"""The messages of WS-Agreement Negotiation, and tickets."""
