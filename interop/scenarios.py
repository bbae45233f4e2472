"""Runs one stack's example against a fresh site, and holds what it prints to what the site saw."""

import os
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from lxml import etree
from werkzeug import Request, Response

from interop.signing import noting_key_references, require_signatures
from quartermaster.model.agreements.agreement import State
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.settings import Settings
from quartermaster.server.application import create_application
from quartermaster.services.admin.clock import system_clock
from quartermaster.services.agreements.queries import history, read_any_agreement
from tests.support import PASSWORD, Clock
from tests.support.settings import apply_settings
from tests.support.soap import NS, Tenant, constant, interval, offer
from tests.support.threads import serving

STACKS = sorted(path for path in Path(__file__).with_name("stacks").iterdir() if path.is_dir())
SCENARIOS = ("book", "negotiate", "commit", "renew", "fault", "terminate")
SIGNING = {"wss4j"}
TOOLS_ABSENT = 77
BUILD_AND_RUN_SECONDS = 600


class ToolsAbsent(Exception):
    """The stack is not installed; the message says what is missing."""


@dataclass(frozen=True)
class Outcome:
    exit_status: int
    output: str
    # The scenarios that the client reported and the site confirms, in order.
    passed: tuple[str, ...]
    # The ways in which signed requests named their certificate.
    key_references: set[str]


def run_stack(stack, site, workdir):
    replies, key_references, signs = [], set(), stack.name in SIGNING
    # A stack that signs checks timestamps against the real time.
    clock = system_clock if signs else Clock()
    application = create_application(site, clock=clock)
    if signs:
        require_signatures(site, workdir, clock())
        application = noting_key_references(application, key_references)
    with serving(_recording(application, replies)) as url:
        done = subprocess.run(
            [stack / "run", f"{url}/services/AgreementFactory?wsdl", "alice", PASSWORD, workdir],
            env=os.environ | {"PYTHON": sys.executable},
            capture_output=True,
            text=True,
            timeout=BUILD_AND_RUN_SECONDS,
        )
        if done.returncode == TOOLS_ABSENT:
            raise ToolsAbsent(done.stderr.strip())
        apply_settings(site, Settings())
        now = clock()
        agreements = [read_any_agreement(site, line.key, now) for line in history(site, now)]
        confirmed = _confirmed(agreements, replies, Tenant(url))
    lines = done.stdout.splitlines()
    passed = tuple(name for name in SCENARIOS if f"ok {name}" in lines and confirmed[name])
    return Outcome(done.returncode, done.stdout + done.stderr, passed, key_references)


def _recording(application, replies):
    @Request.application
    def record(request):
        response = Response.from_app(application, request.environ, buffered=True)
        if request.method == "POST" and "xml" in response.mimetype:
            replies.append(etree.fromstring(response.data))
        return response

    return record


def _confirmed(agreements, replies, tenant):
    def replied(path):
        return any(reply.xpath(path, namespaces=NS) for reply in replies)

    def matching(start, end, quantity):
        wanted = [("compute", _at(start), _at(end), (Interval(timedelta(0), quantity),))]
        return [
            agreement
            for agreement in agreements
            if [(p.pool, p.start, p.end, p.intervals) for p in agreement.parts] == wanted
        ]

    def hold_is_used_up():
        """The pool's other half is free only if the commitment took the hold's place."""
        half = interval(constant(5))
        rest = offer(half, start=_at(17).isoformat(), end=_at(19).isoformat())
        return tenant.send(rest).status == 200

    first = matching(9, 17, Pmf(((2, 0.95), (8, 0.05))))
    second = matching(17, 19, Constant(5))
    return {
        "book": len(first) == 1,
        "negotiate": replied("//neg:NegotiationCounterOffer//neg:Acceptable"),
        "fault": len(agreements) == len(first + second)
        and replied("//wsag:ContinuingFault[bf:ErrorCode = 'NoCapacity']"),
        "renew": [each.termination_time for each in first] == [_at(12)],
        "terminate": [each.state for each in first] == [State.TERMINATED],
        "commit": [each.state for each in second] == [State.OBSERVED] and hold_is_used_up(),
    }


def _at(hour):
    return datetime(2040, 1, 2, hour, tzinfo=UTC)
