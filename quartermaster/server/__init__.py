"""The SOAP ports, sign-in and the WSGI application."""

from quartermaster.server.soap.spyne_shim import load_spyne

load_spyne()
