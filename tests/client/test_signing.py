"""A signing client, and a middleman that changes what it gets."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from werkzeug import Request, Response

from quartermaster.client import (
    Availability,
    BadSignature,
    Client,
    Guarantee,
    InvalidRequest,
    NoCapacity,
    NotAllowed,
    NotAuthenticated,
    verify_receipt,
)
from quartermaster.model.accounts import Role
from quartermaster.model.certificates import fingerprint
from quartermaster.model.settings import Settings
from quartermaster.server.application import create_application
from quartermaster.services.accounts.management import set_role, trust_certificate
from quartermaster.services.accounts.projects import add_project, join
from quartermaster.services.accounts.signing_keys import rotate_key
from tests.support.key_files import save
from tests.support.samples import allow_calls
from tests.support.settings import apply_settings
from tests.support.signing import signer
from tests.support.threads import serving

DAY = {"start": "2040-01-02T09:00Z", "duration": "PT8H"}


@pytest.fixture
def keys(site, tmp_path):
    rotate_key(site, datetime.now(UTC), signer("site"))
    trust_certificate(site, "alice", signer("alice").certificate)
    apply_settings(site, Settings(require_signatures=True))
    certificate, key = save(tmp_path, "alice")
    return {"certificate": certificate, "key": key, "trust": save(tmp_path, "site")[0]}


@pytest.fixture
def through(site, keys):
    """A client whose replies pass through `change`."""
    application = create_application(site)

    @contextmanager
    def through(change=lambda reply: reply, **other):
        @Request.application
        def middleman(request):
            assert request.method == "POST", "Nothing unsigned may shape what is signed."
            return change(Response.from_app(application, request.environ, buffered=True))

        with serving(middleman) as url, Client(url, **keys | other) as client:
            yield client

    return through


def replacing(pattern, text):
    def change(reply):
        reply.data, count = re.subn(pattern, text, reply.data, flags=re.DOTALL)
        assert count
        return reply

    return change


def test_each_version_of_a_signed_booking_has_a_receipt(through, keys):
    with through() as client:
        booking = client.reserve("compute", {2: 0.95, 8: 0.05}, **DAY)
        changed = booking.change(extend="PT1H")
        booking.renew(timedelta(days=1))
        first, second = (verify_receipt(each, keys["trust"]) for each in booking.receipts())
        with pytest.raises(NoCapacity):
            client.reserve("compute", 11, **DAY)
        booking.terminate(reason="done")
    assert (first.tenant, first.subject.version, first.subject.end.hour) == ("alice", 1, 17)
    assert second.subject.parts == changed.parts


def test_each_acceptable_offer_has_a_receipt(through, keys):
    with through() as client, client.negotiate() as negotiation:
        client.reserve("compute", 8, **DAY)
        answers = negotiation.offer("compute", 5, **DAY).proposals
        signed = [verify_receipt(each, keys["trust"]).subject for each in negotiation.receipts()]
        assert {s.id: s.offer.parts for s in signed} == {a.id: a.offer.parts for a in answers}
        assert negotiation.commit(answers[0]).read().parts == answers[0].offer.parts


@pytest.mark.parametrize(
    ("pattern", "text", "why"),
    [
        (rb"compute", b"computer", "has changed"),
        (rb"urn:uuid:", b"urn:uuid:0", "has changed"),
        (rb"<wsse:Security.*</wsse:Security>", b"", "not signed"),
    ],
)
def test_a_changed_reply_is_refused(through, pattern, text, why):
    with through(replacing(pattern, text)) as client, pytest.raises(BadSignature, match=why):
        client.pools()


def test_the_reply_to_another_request_is_refused(through):
    replies = []
    with through(lambda reply: replies.append(reply) or replies[0]) as client:
        assert client.agreements() == []
        with pytest.raises(BadSignature, match="RelatesTo"):
            client.agreements()


def test_an_unsigned_refusal_is_not_believed(through):
    with (
        through(replacing(rb"<wsse:Security.*</wsse:Security>", b"")) as client,
        pytest.raises(BadSignature, match=r'unsigned fault.*its id is "job"'),
    ):
        client.reserve("compute", 11, agreement_id="job", **DAY)


def test_an_unregistered_certificate_is_told_so(through, tmp_path):
    certificate, key = save(tmp_path, "stranger")
    with (
        through(certificate=certificate, key=key) as client,
        pytest.raises(NotAuthenticated, match="register it") as refusal,
    ):
        client.pools()
    assert not isinstance(refusal.value, BadSignature)


def test_a_retry_is_signed_anew_and_books_once(through):
    lost = [Response("lost", 502)]
    with through(lambda reply: lost.pop() if lost else reply) as client:
        booking = client.reserve("compute", 1, **DAY)
        assert [summary.key for summary in client.agreements()] == [booking.key]
    assert not lost


def test_a_signed_acquire_is_retried_and_counts_once(through):
    lost = []
    with through(lambda reply: lost.pop() if lost else reply) as client:
        booking = client.reserve("compute", {1: 0.5, 9: 0.5}, duration="PT1H")
        lost.append(Response("lost", 502))
        assert booking.acquire(2).acquired == 2
        assert (booking.deliveries()[0].acquired, lost) == (2, [])


def test_old_receipts_verify_after_the_site_changes_its_key(through, site, keys, tmp_path):
    with through() as client:
        (old,) = client.reserve("compute", 1, agreement_id="job", **DAY).receipts()
        rotate_key(site, datetime.now(UTC), signer("next"))
        with pytest.raises(BadSignature, match="new key"):
            client.pools()
    both = tmp_path / "both.pem"
    both.write_text(save(tmp_path, "next")[0].read_text() + keys["trust"].read_text())
    with through(trust=both) as client:
        (new,) = client.agreement("job").receipts()
    assert [verify_receipt(each, both).signed_by for each in (old, new)] == [
        fingerprint(signer(name).certificate) for name in ("site", "next")
    ]
    with pytest.raises(BadSignature, match="not among"):
        verify_receipt(new, keys["trust"])


def test_only_a_broker_books_for_others(through, site):
    with through() as client:
        with pytest.raises(NotAllowed):
            client.reserve("compute", 1, on_behalf_of="carol", **DAY)
        set_role(site, "alice", Role.BROKER)
        for book in (client.reserve, client.hold, client.bargain):
            booking = book("compute", 1, on_behalf_of="carol", **DAY)
            assert booking.read().on_behalf_of == "carol"
        assert booking.change(quantity=2).on_behalf_of == "carol"
        assert client.bargain("compute", 9, on_behalf_of="dan", **DAY).read().on_behalf_of == "dan"


def test_one_file_saved_on_windows_can_hold_the_certificate_and_the_key(through, keys, tmp_path):
    text = keys["certificate"].read_text() + keys["key"].read_text()
    (both := tmp_path / "both.pem").write_text(text, encoding="utf-8-sig", newline="\r\n")
    with through(certificate=both, key=None) as client:
        assert len(client.pools()) == 2


def test_an_encrypted_key_needs_its_passphrase(through, tmp_path):
    _, key = save(tmp_path, "alice", passphrase="größer")
    with through(key=key, passphrase="größer") as client:
        assert len(client.pools()) == 2
    with pytest.raises(InvalidRequest, match="passphrase"), through(key=key):
        pass


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"trust": None}, 'give "trust"'),
        ({"trust": "absent.pem"}, "absent.pem cannot be read"),
        ({"trust": "alice.key"}, "alice.key: That is no certificate"),
        ({"key": None}, "no key file was given"),
        ({"key": "site.key"}, "site.key: The private key does not belong"),
        ({"user": "bob", "password": "x"}, "Give no user"),
        ({"certificate": None, "user": "bob", "password": "x"}, "need a certificate"),
        ({"certificate": None, "key": None, "trust": None}, "Give a user"),
        ({"tls_ca": "alice.key"}, "alice.key cannot be read as certificates"),
        ({"tls_ca": "site.pem"}, "https://"),
        ({"tls_key": "alice.key"}, "needs its TLS certificate"),
    ],
)
def test_unusable_credentials_are_named_before_anything_is_sent(
    keys, server, monkeypatch, tmp_path, other, cause
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidRequest, match=cause):
        Client(server, **keys | other)


def test_a_signing_client_acquires_reads_verdicts_and_subscribes(through, site):
    with through() as client:
        uptime = Guarantee("uptime", Availability(0.99))
        booking = client.reserve("compute", {1: 0.5, 3: 0.5}, duration="PT1H", guarantees=[uptime])
        assert booking.acquire(2).acquired == 2
        assert [verdict.term for verdict in booking.verdicts()] == ["uptime"]
        allow_calls(site, booking.address)
        subscription = booking.subscribe(booking.address, ["Degraded", "Restored"])
        assert subscription.renew(timedelta(hours=1)) < datetime.now(UTC) + timedelta(hours=2)
        subscription.unsubscribe()


def test_a_signed_request_names_its_project_only_under_the_signature(through, site, keys):
    with through() as client:
        client.reserve("compute", 1, duration="PT1H")
    add_project(site, "lab", now := datetime.now(UTC))
    join(site, "lab", "alice", None, now)
    with through(project="lab") as client:
        assert client.agreements() == []
    application = create_application(site)

    def redirecting(environ, start_response):
        return application(environ | {"QUERY_STRING": "project=lab"}, start_response)

    with (
        serving(redirecting) as url,
        Client(url, **keys) as client,
        pytest.raises(NotAuthenticated, match="qmb:Project"),
    ):
        client.agreements()
