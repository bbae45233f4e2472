import logging

import pytest
import requests

from quartermaster.client import Client, NotAllowed
from quartermaster.model.accounts import Account, Role
from quartermaster.services.accounts.management import set_role
from quartermaster.services.accounts.tokens import create_token
from tests.support import PASSWORD
from tests.support.soap import Tenant, get, offer

CREATE = "<qmb:CreateToken><qmb:name>ci</qmb:name></qmb:CreateToken>"


def bearer(token):
    def authorize(request):
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    return authorize


def username_token(name, password):
    return f"""<wsse:Security><wsse:UsernameToken><wsse:Username>{name}</wsse:Username>
      <wsse:Password>{password}</wsse:Password></wsse:UsernameToken></wsse:Security>"""


def test_a_token_is_a_bearer_token_or_a_password(alice, server):
    token, address = alice.send(CREATE).text("qmb:token"), alice.send(offer()).address
    for auth, header, status in (
        (bearer(token), "", 200),
        (("alice", token), "", 200),
        (("token", token), "", 200),
        (None, username_token("alice", token), 200),
        (bearer(token), username_token("alice", token), 200),
        (bearer("of-a-proxy"), username_token("alice", PASSWORD), 200),
        (bearer(token), username_token("bob", PASSWORD), 401),
        (("bob", token), "", 401),
        (bearer(token[:-1]), "", 401),
        (bearer(PASSWORD), "", 401),
    ):
        assert Tenant(server, auth).send(get("wsag:Terms"), address, header).status == status


def test_a_large_body_is_parsed_only_for_a_right_token(alice, server):
    token, broken = alice.send(CREATE).text("qmb:token"), "<a>" + "<b/>" * 20_000
    assert Tenant(server, bearer(f"qmt_{0:048}")).send(broken).code == "NotAuthenticated"
    assert Tenant(server, bearer(token)).send(broken).code == "InvalidRequest"


def test_the_secret_is_in_no_file_log_or_later_reply(alice, server, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "quartermaster")
    header = "<wsa:MessageID>urn:example:1</wsa:MessageID>"
    token = alice.send(CREATE, header=header).text("qmb:token")
    assert 'You have a token "ci"' in alice.send(CREATE, header=header).description
    listed = Tenant(server, bearer(token)).send("<qmb:ListTokens/>")
    assert (listed.text("qmb:name"), listed.text("qmb:token")) == ("ci", None)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"token.create" in stored
    assert token[4:].encode() not in stored
    assert token[4:] not in repr([vars(record.msg) for record in caplog.records])


def test_the_client_signs_in_with_the_variable_alone(server, monkeypatch):
    with Client(server, "alice", PASSWORD) as client:
        made = client.create_token("watch", read_only=True)
    assert made.token not in repr(made)
    monkeypatch.setenv("QUARTERMASTER_TOKEN", made.token + "\n")
    with Client(server) as client:
        assert [(each.name, each.read_only) for each in client.tokens()] == [("watch", True)]
        with pytest.raises(NotAllowed, match="read-only"):
            client.reserve("compute", 1, duration="PT1H")


def test_metrics_take_an_operators_read_only_token(site, server, clock):
    set_role(site, "bob", Role.OPERATOR)
    for account, status in ((Account("alice"), 403), (Account("bob", Role.OPERATOR), 200)):
        token = create_token(site, account, "scrape", clock.now, read_only=True).token
        reply = requests.get(f"{server}/metrics", auth=bearer(token), timeout=60)
        assert reply.status_code == status
        assert ("quartermaster_pool_" in reply.text) == (status == 200)
