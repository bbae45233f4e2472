"""The messages and properties of WS-Agreement."""
