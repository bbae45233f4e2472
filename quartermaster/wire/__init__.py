"""XML to values and back, for the server and the client. Readers expect schema-valid XML."""
