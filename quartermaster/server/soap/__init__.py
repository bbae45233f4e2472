"""SOAP envelopes in and out, through spyne."""

from quartermaster.server.soap.spyne_shim import load_spyne

load_spyne()
