"""HTTP calls to the operator's own services, bounded in time and size."""

import socket
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlsplit, urlunsplit

from pydantic import ValidationError


def post(
    address: str,
    body: bytes,
    headers: Mapping[str, str],
    *,
    seconds: float,
    most_bytes: int,
    tls: ssl.SSLContext | None = None,
) -> tuple[int, bytes]:
    """Return the status and the answer, cut off one byte past `most_bytes`.

    It uses http.client, which follows no redirect or proxy. `seconds` is for the whole call,
    however slowly the answer trickles in.
    """
    url, deadline = urlsplit(address), time.monotonic() + seconds
    host = url.hostname or ""
    connection = (
        HTTPSConnection(host, url.port or 443, timeout=seconds, context=tls)
        if url.scheme == "https"
        else HTTPConnection(host, url.port or 80, timeout=seconds)
    )
    with closing(connection):
        connection.connect()
        timer = threading.Timer(deadline - time.monotonic(), _hang_up, [connection.sock])
        timer.daemon = True
        timer.start()
        try:
            path = urlunsplit(("", "", url.path or "/", url.query, ""))
            connection.request("POST", path, body, headers)
            with connection.getresponse() as response:
                return response.status, response.read(most_bytes + 1)
        finally:
            timer.cancel()
            if time.monotonic() >= deadline:
                # Hanging up looks like the end of the answer.
                raise TimeoutError


def first_fault(error: ValidationError) -> str:
    """Say where an answer is wrong and how, without quoting its values."""
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc'])) or 'the body'}: {fault['msg']}"


def _hang_up(connected: socket.socket) -> None:
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)
