"""A broker's transport to a peer: no retries, one deadline, and a limit on a reply's size."""

from dataclasses import replace
from functools import lru_cache
from http import HTTPStatus
from io import BytesIO
from time import monotonic
from typing import Any
from urllib.parse import urljoin

import requests
import urllib3

from quartermaster.client.credentials import Credentials
from quartermaster.client.transport import Port, Transport, shipped_wsdl
from quartermaster.model import limits
from quartermaster.model.errors import NotAuthenticated, QuartermasterError, Unavailable
from quartermaster.wire.elements import Element
from quartermaster.wire.terms.brokering import ROUTE_HEADER, Route, write_route

# An answer repeats the terms, and may hold several counter-offers.
REPLY_BYTES = 2 * limits.BODY_BYTES
_CHUNK_BYTES = 64 * 1024


class PeerTransport(Transport):
    """A transport whose calls must all end within `route.seconds` from now."""

    def __init__(self, url: str, credentials: Credentials, route: Route) -> None:
        self._bounded = _BoundedSession(route)
        # The session enforces the deadline. With a time-out of 0, the transport never retries.
        super().__init__(url, credentials, 0, self._bounded)
        # Fetching each peer's WSDL would take longer than the call.
        self._wsdl = shipped_wsdl()
        # The last error that was the peer's refusal, as opposed to a failure.
        self.refusal: QuartermasterError | None = None

    def call(self, port: Port, operation: str, *values: object, **fields: Any) -> Element:
        try:
            return super().call(port, operation, *values, **fields)
        except (Unavailable, NotAuthenticated):
            raise
        except QuartermasterError as error:
            is_fault = self._bounded.status == HTTPStatus.INTERNAL_SERVER_ERROR
            if is_fault and error.code != QuartermasterError.code:
                self.refusal = error
            raise


class _BoundedSession(requests.Session):
    def __init__(self, route: Route) -> None:
        super().__init__()
        self._route, self._ends = route, monotonic() + route.seconds
        self.status: int | None = None

    def merge_environment_settings(
        self, url: Any, proxies: Any, stream: Any, verify: Any, cert: Any
    ) -> Any:
        return _environment_settings(urljoin(url, "/"), verify, cert)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        left = self._seconds_left()
        request.headers[ROUTE_HEADER] = write_route(replace(self._route, seconds=left))
        # Straight to the adapter, since a session reads the whole body of a redirect.
        options = {key: options[key] for key in ("verify", "cert", "proxies")}
        adapter = self.get_adapter(request.url or "")
        response = adapter.send(request, stream=True, timeout=left, **options)
        self.status, body = response.status_code, BytesIO()
        with response.raw as raw:
            while chunk := self._read(raw):
                body.write(chunk)
                if body.tell() > REPLY_BYTES:
                    raise Unavailable(f"Its reply is past the limit of {REPLY_BYTES} bytes.")
        response.raw = BytesIO(body.getvalue())
        return response

    def _read(self, raw: urllib3.HTTPResponse) -> bytes:
        """Read only what has arrived, so that a reply that trickles in meets the deadline too."""
        self._seconds_left()
        try:
            return raw.read1(_CHUNK_BYTES, decode_content=True)
        except urllib3.exceptions.HTTPError as error:
            raise requests.ConnectionError from error

    def _seconds_left(self) -> float:
        if (left := self._ends - monotonic()) <= 0:
            raise requests.Timeout
        return left


@lru_cache(maxsize=256)
def _environment_settings(origin: str, verify: Any, cert: Any) -> Any:
    """Looking for proxies and CAs among the variables would be a third of each call's work."""
    with requests.Session() as session:
        return session.merge_environment_settings(origin, {}, None, verify, cert)
