"""What a server spends on 4 MB requests from callers that it does not know, in plain bookings."""

import re
from base64 import b64encode
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from random import Random
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from lxml import etree

from benchmarks.bookings import book_all, cpu_seconds, random_spans
from benchmarks.reporting import is_quick_run, report
from quartermaster.model import limits
from quartermaster.model.pools import Pool
from quartermaster.server.ports.calls import FACTORY_PATH
from quartermaster.services.accounts.management import add_account, trust_certificate
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from quartermaster.wire.security.envelopes import sign_envelope
from tests.support import PASSWORD
from tests.support.processes import RunningServer, running_server
from tests.support.signing import signer
from tests.support.soap import envelope, offer

_XML = {"Content-Type": "text/xml"}
_WRONG = _XML | {"Authorization": f"Basic {b64encode(b'alice:wrong').decode()}"}
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}

_Request = tuple[str, str, dict[str, str]]


def _requests() -> dict[str, _Request]:
    elements = "<a/>" * 1_000_000
    crowded = envelope(f"<a>{elements}</a>")
    names = [f'a{n}="u"' for n in range(340_000)]
    forged = etree.fromstring(envelope("<a>here</a>"))
    thief = replace(signer("eve"), certificate=signer("alice").certificate)
    sign_envelope(forged, thief, datetime.now(UTC))
    soap = {
        "A million header elements": envelope(offer(), elements),
        "Header attributes": envelope(offer(), f"<a {' '.join(names)}/>"),
        "Header namespaces": envelope(offer(), f"<a xmlns:{' xmlns:'.join(names[:220_000])}/>"),
        "Header comments": envelope(offer(), "<!---->" * 570_000),
        "Header nesting": envelope(offer(), "<a>" * 1_300_000),
        "A full header and body": envelope(
            f"<a>{elements}</a>", "<wsse:Security/>" * (limits.HEADER_NODES - 50)
        ),
        "A million body elements": crowded,
        "The same, forged signature": etree.tostring(forged, encoding="unicode").replace(
            ">here<", f">{elements}<"
        ),
    }
    return {name: (FACTORY_PATH, body, _XML) for name, body in soap.items()} | {
        "The same, wrong password again": (FACTORY_PATH, crowded, _WRONG),
        "A console form": ("/console/sign-in", "a=b&" * 1_000_000, _FORM),
    }


def _send(server: RunningServer, request: _Request, times: int) -> int:
    path, body, headers = request
    with closing(HTTPConnection(urlsplit(server.url).netloc, timeout=120)) as connection:
        for _ in range(times):
            connection.request("POST", path, body.encode(), headers)
            with connection.getresponse() as reply:
                reply.read()
    return reply.status


def _peak_megabytes(process: Path) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]) / 1024


def measure(server: RunningServer, bookings: int, times: int) -> dict[str, str]:
    pid, requests = server.process.pid, _requests()
    messages = [
        envelope(offer(start=start.isoformat(), end=end.isoformat())).encode()
        for start, end in islice(random_spans(Random(1)), bookings + 5)
    ]
    book_all(server, messages[:5])
    # A password that is new costs one Argon2 hash, whatever the request's size.
    _send(server, (FACTORY_PATH, envelope(offer()), _WRONG), 1)
    before = cpu_seconds(pid)
    book_all(server, messages[5:])
    booking = (cpu_seconds(pid) - before) / bookings
    figures = {"A plain booking": f"{1e3 * booking:.1f} ms"}
    worker = Path("/proc", Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
    for name, request in requests.items():
        # Resets the peak.
        (worker / "clear_refs").write_text("5")
        memory, before = _peak_megabytes(worker), cpu_seconds(pid)
        status = _send(server, request, times)
        seconds = (cpu_seconds(pid) - before) / times
        figures[name] = (
            f"HTTP {status}, {1e3 * seconds:.0f} ms ({seconds / booking:.1f} bookings), "
            f"{max(_peak_megabytes(worker) - memory, 0):.0f} MB"
        )
    return figures


def main() -> None:
    bookings, times = (30, 1) if is_quick_run(__doc__) else (200, 20)
    with TemporaryDirectory() as data:
        with Site.open(sqlite_url(Path(data))) as site:
            apply_pools(site, [Pool("compute", 1000, "nodes")], datetime.now(UTC))
            add_account(site, "alice", PASSWORD)
            trust_certificate(site, "alice", signer("alice").certificate)
        with running_server(data, stderr=DEVNULL) as server:
            report(measure(server, bookings, times))


if __name__ == "__main__":
    main()
