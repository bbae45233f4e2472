from dataclasses import replace
from datetime import timedelta

import pytest

from quartermaster.wire.namespaces import WSU
from tests.support import PASSWORD
from tests.support.soap import DESTROY, TERMINATE, get, offer, renew

PROFILE = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-username-token-profile-1.0"


def token(name, password, kind="PasswordText"):
    return f"""<wsse:Security s:mustUnderstand="1"><wsse:UsernameToken>
      <wsse:Username>{name}</wsse:Username>
      <wsse:Password Type="{PROFILE}#{kind}">{password}</wsse:Password>
    </wsse:UsernameToken></wsse:Security>"""


@pytest.mark.parametrize(
    ("auth", "header"),
    [
        (None, ""),
        (("alice", "wrong"), ""),
        (("nobody", PASSWORD), ""),
        (("no\x00body", PASSWORD), ""),
        (None, token("alice", "wrong")),
        (("alice", PASSWORD), token("bob", PASSWORD)),
    ],
    ids=["none", "password", "name", "odd name", "token", "two users"],
)
def test_a_stranger_is_challenged_and_books_nothing(tenant, auth, header):
    reply = replace(tenant, auth=auth).send(offer(), header=header)
    assert (reply.status, reply.code) == (401, "NotAuthenticated")
    assert reply.headers["WWW-Authenticate"].startswith("Basic ")
    assert tenant.send(get("qm:AgreementSummary")).all("qm:address") == []


def test_an_empty_probe_gets_the_challenge(alice):
    assert replace(alice, auth=None).post(b"").status == 401


def test_a_username_token_signs_in(tenant):
    address = replace(tenant, auth=None).send(offer(), header=token("alice", PASSWORD)).address
    assert tenant.send(get("qm:Admission"), address).text("qm:tenant") == "alice"


@pytest.mark.parametrize(
    ("times", "status"),
    [
        ({"created": -(10**7), "expires": 5 - 10**7}, 401),
        ({"created": -8, "expires": -6}, 401),
        ({"created": -11}, 401),
        ({"created": 6}, 401),
        ({"token_created": -(10**7)}, 401),
        ({"created": 0, "expires": 5, "token_created": -11}, 401),
        ({"created": -9, "expires": -4, "token_created": -9}, 200),
        ({"created": 4, "expires": 9, "token_created": 4}, 200),
        ({"created": -30, "expires": 30}, 200),
    ],
)
def test_a_token_is_good_only_in_its_time_give_or_take_five_minutes(alice, clock, times, status):
    def field(name, key):
        time = clock.now + timedelta(minutes=times.get(key, 0))
        return f'<{name} xmlns="{WSU.uri}">{time.isoformat()}</{name}>' if key in times else ""

    fields, end = field("Created", "created") + field("Expires", "expires"), "</wsse:UsernameToken>"
    stamp = fields and f'<Timestamp xmlns="{WSU.uri}">{fields}</Timestamp>'
    header = token("alice", PASSWORD).replace(end, field("Created", "token_created") + end + stamp)
    reply = replace(alice, auth=None).send(offer(), header=header)
    assert reply.status == status
    assert status == 200 or "Check your clock" in reply.description


def test_a_digest_is_refused_with_the_reason(alice):
    reply = replace(alice, auth=None).send(offer(), header=token("alice", "AA==", "PasswordDigest"))
    assert reply.status == 401
    assert "only hashes" in reply.description


def test_anothers_agreement_looks_like_one_that_does_not_exist(alice):
    bob = replace(alice, auth=("bob", PASSWORD))
    address = alice.send(offer()).address
    requests = [get("wsag:Terms"), get("a", "b"), renew("2020-01-01T00:00:00Z"), TERMINATE, DESTROY]

    def answers():
        return [(r.status, r.code, r.description) for r in (bob.send(b, address) for b in requests)]

    while_it_exists = answers()
    assert bob.send(get("qm:AgreementSummary")).all("qm:address") == []
    assert alice.send(get("wsag:AgreementState"), address).text("wsag:State") == "Observed"
    alice.send(DESTROY, address)
    assert while_it_exists == answers()
    assert {code for _, code, _ in while_it_exists} == {"ResourceUnknown"}
