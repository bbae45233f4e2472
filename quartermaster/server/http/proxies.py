"""Apply X-Forwarded-* headers, but only from reverse proxies that the operator trusts."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from quartermaster.model.errors import InvalidSite


class TrustedProxies:
    def __init__(self, networks: Sequence[str]) -> None:
        try:
            self._networks = [ip_network(text.strip(), strict=False) for text in networks]
        except ValueError as error:
            raise InvalidSite(
                f"A trusted proxy is not valid: {error}. Write it like 10.0.0.7 or 10.0.0.0/24."
            ) from None

    def in_front_of(self, application: WSGIApplication) -> WSGIApplication:
        def forwarded(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            if self._trusts(environ.get("REMOTE_ADDR", "")):
                self._apply_forwarded_headers(environ)
            return application(environ, start_response)

        return forwarded if self._networks else application

    def _trusts(self, peer: str) -> bool:
        address = _address(peer)
        return address is not None and any(address in network for network in self._networks)

    def _apply_forwarded_headers(self, environ: WSGIEnvironment) -> None:
        """Read each header from its end, since a client can forge only the start."""
        for hop in reversed(_values(environ, "FOR")):
            if (address := _address(hop)) is None:
                break
            environ["REMOTE_ADDR"] = str(address)
            if not self._trusts(hop):
                break
        if (scheme := _values(environ, "PROTO")[-1].lower()) in ("http", "https"):
            environ["wsgi.url_scheme"] = scheme
        if host := _values(environ, "HOST")[-1]:
            environ["HTTP_HOST"] = host
        if prefix := _values(environ, "PREFIX")[-1].strip("/"):
            environ["SCRIPT_NAME"] = f"/{prefix}"


def _values(environ: WSGIEnvironment, name: str) -> list[str]:
    return [value.strip() for value in environ.get(f"HTTP_X_FORWARDED_{name}", "").split(",")]


def _address(text: str) -> IPv4Address | IPv6Address | None:
    """Parse an IP address, with or without the port that some proxies add."""
    with suppress(ValueError):
        return ip_address(text)
    with suppress(ValueError):
        return ip_address(urlsplit(f"//{text}").hostname or "")
    return None
