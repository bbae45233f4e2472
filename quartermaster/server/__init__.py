"""The SOAP ports, sign-in and the WSGI application."""
