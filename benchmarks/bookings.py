"""Send SOAP requests to running servers, and measure the servers' processor time."""

import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from urllib.parse import urlsplit

from lxml import etree

from quartermaster.server.ports.calls import FACTORY_PATH
from quartermaster.wire.elements import Element
from tests.support import PASSWORD
from tests.support.parts import ALICE, HOUR
from tests.support.processes import RunningServer
from tests.support.soap import envelope

_FIRST_DAY = datetime(datetime.now(UTC).year + 2, 1, 1, tzinfo=UTC)
_HEADERS = {
    "Authorization": f"Basic {b64encode(f'{ALICE.name}:{PASSWORD}'.encode()).decode()}",
    "Content-Type": "text/xml; charset=utf-8",
    "SOAPAction": '""',
}

Span = tuple[datetime, datetime]


def random_spans(random: Random) -> Iterator[Span]:
    while True:
        start = _FIRST_DAY + random.randrange(365 * 24) * HOUR
        yield start, start + random.randint(1, 12) * HOUR


def cpu_seconds(pid: int) -> float:
    """Return the processor time of a process and of its children, living or ended."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            continue
        if str(pid) in (path.parent.name, fields[1]):
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def message_of(body: Element) -> bytes:
    return envelope(etree.tostring(body, encoding="unicode")).encode()


def post(connection: HTTPConnection, message: bytes, path: str = FACTORY_PATH) -> bytes:
    """Send a SOAP request as Alice, by http.client: a heavier client would flatter the ratios."""
    connection.request("POST", path, message, _HEADERS)
    with connection.getresponse() as reply:
        document = reply.read()
    if reply.status != 200:
        raise SystemExit(f"{path} answered with HTTP {reply.status}: {document.decode()}")
    return document


def book_all(server: RunningServer, messages: list[bytes]) -> None:
    with closing(HTTPConnection(urlsplit(server.url).netloc, timeout=120)) as connection:
        for message in messages:
            if b"CreatedAgreementEPR" not in (document := post(connection, message)):
                raise SystemExit(f"A booking was refused: {document.decode()}")
