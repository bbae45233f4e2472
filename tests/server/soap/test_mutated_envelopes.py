"""Damaged requests: no server fault, and a refusal changes nothing."""

import sqlite3
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection
from random import Random
from urllib.parse import urlsplit

import pytest
from lxml import etree
from requests.auth import _basic_auth_str

from quartermaster.model.settings import Allowance, Settings
from quartermaster.services.accounts.management import trust_certificate
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.wire.security.envelopes import sign_envelope
from tests.support import PASSWORD
from tests.support.mutations import mutated_xml
from tests.support.samples import sample_requests
from tests.support.settings import apply_settings
from tests.support.signing import signer
from tests.support.soap import SOAP11, SOAP12, Tenant, envelope, get, offer
from tests.wire import booking

HEADERS = {"Content-Type": "text/xml", "Authorization": _basic_auth_str("alice", PASSWORD)}
ADDRESSING = "<wsa:MessageID>urn:a</wsa:MessageID><wsa:Action>urn:b</wsa:Action>"
WINDOW = """<wsag:ServiceDescriptionTerm wsag:Name="w" wsag:ServiceName="job">
  <arp:AllocationTimeConstraint xmlns:arp="http://www.ogf.org/graap/AR/2009/04/">
    <arp:StartTime>2040-01-02T09:00:00Z</arp:StartTime><arp:EndTime>2040-02-02T09:00:00Z</arp:EndTime>
    <arp:Duration>3600</arp:Duration></arp:AllocationTimeConstraint></wsag:ServiceDescriptionTerm>"""
CHOICES = booking.create(
    booking.among("ExactlyOne", booking.part("a", 11), booking.part("a", 1, "pool:storage"))
    + WINDOW
    + booking.resource(name="job")
    + booking.amount(5, "job"),
    "<qm:InitialTerminationTime>PT1H</qm:InitialTerminationTime><other:Note>other:name</other:Note>",
)


def post(address, document):
    url = urlsplit(address)
    with closing(HTTPConnection(url.netloc, timeout=60)) as connection:
        connection.request("POST", url.path, document, HEADERS)
        return etree.fromstring(connection.getresponse().read()).findtext(".//{*}ErrorCode")


ENVELOPES = 10_000


@pytest.mark.parametrize("seed", range(4))
def test_mutated_envelopes_cause_no_server_fault_and_no_stray_change(
    seed, alice, site, clock, tmp_path, monkeypatch
):
    monkeypatch.setattr("quartermaster.services.notifications.subscriptions.SUBSCRIPTIONS", 9999)
    random, codes, bob = Random(seed), Counter(), Tenant(alice.server, ("bob", PASSWORD))
    apply_settings(site, Settings(allowance=Allowance(negotiations=9999, rounds=9999, holds=9999)))
    trust_certificate(site, "alice", signer("alice").certificate)
    rotate_key(site, clock.now, signer("site"))
    bystander, everything = (
        bob.send(offer()).address,
        get("wsag:Terms", "wsag:AgreementState", "rl:TerminationTime"),
    )
    untouched = etree.tostring(bob.send(everything, bystander).body)
    with closing(sqlite3.connect(tmp_path / "site" / "quartermaster.db")) as watcher:

        def commits():
            return watcher.execute("PRAGMA data_version").fetchone()

        for nth in range(ENVELOPES // 4):
            if nth % 100 == 0:
                samples = [
                    *sample_requests(alice, site).values(),
                    (CHOICES, f"{alice.server}/services/AgreementFactory"),
                ]
            (body, address), signs = (
                random.choices(samples, [len(b) ** 0.5 for b, _ in samples])[0],
                nth % 20 == 1,
            )
            root = etree.fromstring(
                envelope(body, random.choice(["", ADDRESSING]), random.choice([SOAP11, SOAP12]))
            )
            if signs:
                sign_envelope(root, signer("alice"), clock.now)
            document, before = mutated_xml(random, etree.tostring(root)), commits()
            code = post(bystander if nth % 50 == 2 else address, document)
            assert code not in ("InternalError", "Unavailable"), document
            # A signed request is remembered against replays, whatever comes of it.
            assert code is None or signs or commits() == before, document
            codes[code] += 1
    assert etree.tostring(bob.send(everything, bystander).body) == untouched
    assert (
        min(codes[code] for code in (None, "InvalidOffer", "InvalidRequest", "NotAuthenticated"))
        > ENVELOPES // 200
    )
