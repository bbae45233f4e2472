"""Tenants that keep the pools full, send each request until it is answered, and log it."""

import json
import re
import time
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

import requests
from lxml import etree

from tests.faults.final_state import parts_in
from tests.support import PASSWORD, soap
from tests.support.negotiating import commit, offer_context, reference

POOLS = {
    "compute": {"capacity": 24, "assurance": 0.99, "correlation": 0},
    "gpu": {"capacity": 16, "assurance": 0.9, "correlation": 0.5},
    "storage": {"capacity": 20, "assurance": 0.95, "correlation": 1},
}
TENANTS = ("alice", "bob", "carol", "dave")
DAYS = 4
# The servers run on the real clock, so the bookings lie ahead of it.
_FIRST_DAY = datetime(datetime.now(UTC).year + 2, 1, 1, tzinfo=UTC)
_RETRY_SECONDS = 180
_FACTORY = "AgreementFactory"


def day(number):
    return f"{_FIRST_DAY + timedelta(days=number):%Y-%m-%dT%H:%M:%SZ}"


def _terms(name, pool, start, end, points):
    amount = soap.pmf(*points) if len(points) > 1 else soap.constant(points[0][0])
    offer = soap.offer(soap.interval(amount), start=start, end=end, pool=pool)
    terms = re.search("<wsag:All>(.*)</wsag:All>", offer, re.S)[1]
    return terms.replace('ServiceName="app"', f'ServiceName="{name}"').replace(
        'wsag:Name="', f'wsag:Name="{name}-'
    )


def _content(parts):
    terms = "".join(_terms(f"part{nth}", *part) for nth, part in enumerate(parts))
    return f"""<wsag:Context><wsag:ServiceProvider>AgreementResponder</wsag:ServiceProvider>
      </wsag:Context><wsag:Terms><wsag:All>{terms}</wsag:All></wsag:Terms>"""


def _named(create, id):
    return create.replace("<wsag:AgreementOffer>", f'<wsag:AgreementOffer wsag:AgreementId="{id}">')


def _key_in(reply):
    return reply.text("wsa:Address").rpartition("/")[2]


class Client:
    def __init__(self, number, seed, cluster, log):
        self._name, self._cluster, self._log = f"client-{number}", cluster, log
        self._login = TENANTS[number % len(TENANTS)], PASSWORD
        # Apart, so that the timing of the faults does not change what is drawn.
        self._random, self._routes = Random(f"{seed}/{number}"), Random(f"{seed}/{number}/routes")
        self._ids = (f"{self._name}-{nth}" for nth in count())
        # By AgreementId: its key, and the request that made it while that can be repeated.
        self._live = {}

    def run(self, stop):
        while not stop.is_set():
            actions = self._book, self._bargain, self._change, self._cancel, self._repeat
            weights = (5, 2, 2, len(self._live), 1) if self._live else (5, 2, 0, 0, 0)
            self._random.choices(actions, weights)[0]()

    def _parts(self):
        random, parts = self._random, []
        for pool in random.sample(sorted(POOLS), random.choice([1, 1, 2, 3])):
            first, low = random.randrange(DAYS), random.randint(1, 5)
            risk = random.choice([0, 0, 0.5, 0.25, 0.125, 0.0625])
            points = [[low, 1 - risk], [low + random.randint(1, 5), risk]] if risk else [[low, 1]]
            parts.append([pool, day(first), day(min(DAYS, first + random.randint(1, 2))), points])
        return parts

    def _book(self):
        id, parts = next(self._ids), self._parts()
        offer = f"<wsag:AgreementOffer>{_content(parts)}</wsag:AgreementOffer>"
        create = _named(f"<wsag:CreateAgreementInput>{offer}</wsag:CreateAgreementInput>", id)
        if key := self._logged("book", id, create, parts=parts, may_be="NoCapacity"):
            self._live[id] = key, create

    def _repeat(self):
        id = self._random.choice(sorted(self._live))
        if create := self._live[id][1]:
            self._logged("repeat", id, create)

    def _cancel(self):
        id = self._random.choice(sorted(self._live))
        self._logged("cancel", id, soap.TERMINATE, key=self._live.pop(id)[0])

    def _bargain(self):
        self._negotiate("bargain", next(self._ids), None)

    def _change(self):
        id = self._random.choice(sorted(self._live))
        self._negotiate("change", id, self._cluster.address_of(f"Agreement/{self._live[id][0]}"))

    def _negotiate(self, action, id, agreement):
        changed = reference("neg:ResponderAgreementEPR", agreement)
        kind = (
            f"<neg:Renegotiation>{changed}</neg:Renegotiation>" if changed else "<neg:Negotiation/>"
        )
        opening = f"""<neg:InitiateNegotiationInput><neg:NegotiationContext>
          <neg:NegotiationType>{kind}</neg:NegotiationType>
          <neg:AgreementResponder>NegotiationResponder</neg:AgreementResponder>
        </neg:NegotiationContext></neg:InitiateNegotiationInput>"""
        path = f"Negotiation/{_key_in(self._send('NegotiationFactory', opening)[0])}"
        context = offer_context(id if agreement else "compute", "Solicited")
        asking = f"""<neg:NegotiateInput><neg:NegotiationOffer neg:OfferId="mine">
          {_content(self._parts())}{context}<neg:NegotiationConstraints/>
        </neg:NegotiationOffer></neg:NegotiateInput>"""
        for answer in self._send(path, asking)[0].all("neg:NegotiationCounterOffer"):
            parts = parts_in(answer)
            # A later start would always fit, and leave the full days behind.
            within = all(day(0) <= start and end <= day(DAYS) for _, start, end, _ in parts)
            if within and answer.find(".//neg:Acceptable", soap.NS) is not None:
                create = _named(commit(answer, self._cluster.address_of(path), agreement), id)
                key = self._logged(action, id, create, parts=parts)
                self._live[id] = key, None if agreement else create
                break
        self._send(path, "<neg:TerminateInput/>", may_be="ResourceUnknown")

    def _logged(self, action, id, request, key=None, parts=None, may_be=None):
        """Send and log a request. Return the agreement's key, or None if it was refused."""
        sent = time.monotonic_ns()
        reply, tries = self._send(f"Agreement/{key}" if key else _FACTORY, request, may_be)
        key = None if reply.code else key or _key_in(reply)
        line = {"action": action, "id": id, "outcome": reply.code or "ok", "key": key}
        line |= {"parts": parts, "tries": tries, "sent": sent, "answered": time.monotonic_ns()}
        print(json.dumps(line), file=self._log, flush=True)
        return key

    def _send(self, path, request, may_be=None):
        """Retry until answered. Return the answer and why each earlier try failed."""
        deadline, tries = time.monotonic() + _RETRY_SECONDS, []
        while time.monotonic() < deadline:
            if server := self._cluster.any_server(self._routes):
                try:
                    reply = soap.Tenant(server.url, self._login).send(
                        request, f"{server.url}/services/{path}"
                    )
                except (requests.RequestException, etree.XMLSyntaxError):
                    tries.append("cut")
                else:
                    if reply.code != "Unavailable":
                        assert reply.code in (None, may_be), f"{reply.code}: {reply.description}"
                        self._cluster.answered(server)
                        return reply, tries
                    tries.append("Unavailable")
            time.sleep(self._routes.uniform(0.05, 0.4))
        raise TimeoutError(f"{self._name} got no answer from {path}: {tries}")
