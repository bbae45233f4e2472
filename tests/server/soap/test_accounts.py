from dataclasses import replace

import pytest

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
