"""Getting, showing and redeeming a ticket."""

from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from quartermaster.model.accounts import Role
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.peers import Brokering, Peer
from quartermaster.model.settings import Settings
from quartermaster.server.application import create_application
from quartermaster.services.accounts.management import add_account, set_role
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD
from tests.support.key_files import save
from tests.support.settings import apply_settings
from tests.support.signing import signer
from tests.support.threads import serving

GET = "ticket get --pool compute --start 2040-01-02T09:00Z --duration 8h --quantity"


@pytest.fixture(autouse=True)
def _site(alice, site, clock, tmp_path):
    clock.now = datetime.now(UTC)
    rotate_key(site, clock.now, signer("site"))
    save(tmp_path, "site")


def test_a_broker_gets_a_ticket_that_its_holder_checks_and_redeems(run, site, server, monkeypatch):
    set_role(site, "alice", Role.BROKER)
    apply_settings(site, Settings(tariff=Tariff(currency="EUR", rates={"compute": Decimal(1)})))
    assert "ticket redeem ticket.xml --url" in run(f"{GET} 2 --holder bob --name Run")
    assert Path("ticket.xml").stat().st_mode & 0o777 == 0o600
    assert run("ticket redeem ticket.xml --json", status=1)["error"] == "NotAllowed"
    monkeypatch.delenv("QUARTERMASTER_URL")
    shown = run("ticket show ticket.xml --trust site.pem")
    assert all(text in shown for text in ("signature is good", server, "bob", "16.00 EUR"))
    assert "NOT checked" in run("ticket show ticket.xml")
    assert f"The ticket names {server}" in run("ticket redeem ticket.xml", status=2)
    redeem = f"ticket redeem ticket.xml --user bob --url {server}/services/AgreementFactory --json"
    booked = run(f"{redeem} --id run")
    assert (booked["tenant"], booked["agreement_id"], booked["name"]) == ("bob", "run", "Run")
    assert run(f"{redeem} --id run")["key"] == booked["key"]
    assert run(redeem, status=2)["error"] == "OfferUsed"


def test_a_refusal_leaves_no_file_and_no_file_is_replaced(run):
    assert "Add --negotiate" in run(f"{GET} 11", status=1)
    assert "Only a broker" in run(f"{GET} 1 --bearer", status=1)
    assert not Path("ticket.xml").exists()
    picked = run(f"{GET} 11 --pick largest --json")
    assert "ticket.xml cannot be written: File exists" in run(f"{GET} 1", status=2)
    shown = run("ticket show ticket.xml --json")
    assert (shown["id"], shown["verified"]) == (picked["id"], False)


def test_show_names_what_is_wrong_with_a_file(run, tmp_path):
    run(f"{GET} 2")
    save(tmp_path, "carol")
    assert "not among those" in run("ticket show ticket.xml --trust carol.pem", status=5)
    Path("bad.xml").write_bytes(Path("ticket.xml").read_bytes().replace(b"value>2", b"value>two"))
    assert "has changed" in run("ticket show bad.xml --trust site.pem", status=5)
    assert '"two" is not valid' in run("ticket show bad.xml", status=2)
    assert "site.pem: This is no ticket" in run("ticket redeem site.pem", status=2)


def test_a_ticket_got_through_a_broker_is_the_sites_own(run, site, server, clock, tmp_path):
    set_role(site, "bob", Role.BROKER)
    (secret := tmp_path / "secret").write_text(PASSWORD)
    peers = {"north": Peer(url=server, user="bob", password_file=str(secret))}
    with (
        Site.open(sqlite_url(tmp_path / "broker")) as broker,
        serving(create_application(broker, clock=clock)) as url,
    ):
        add_account(broker, "alice", PASSWORD)
        apply_settings(broker, Settings(brokering=Brokering(peers=peers)))
        rotate_key(broker, clock.now, signer("carol"))
        assert run(f"{GET} 2 --url {url} --json")["holder"] == "*"
        assert server in run(f"ticket redeem ticket.xml --url {url}", status=2)
    assert run("ticket show ticket.xml --trust site.pem --json")["verified"]
    assert run("ticket redeem ticket.xml --json")["tenant"] == "alice"
