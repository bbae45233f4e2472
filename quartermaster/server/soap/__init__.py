"""SOAP envelopes in and out, through spyne."""
