"""Members act for a project, within their role, and only while they are members."""

from dataclasses import replace

import pytest
import requests

from quartermaster.client import Client
from quartermaster.model.accounts import ProjectRole
from quartermaster.model.errors import InvalidRequest, InvalidSite, NotAllowed, NotAuthenticated
from quartermaster.model.sharing import Sharing
from quartermaster.services.accounts.management import (
    audit_log,
    set_disabled,
    set_password,
    set_projects_only,
)
from quartermaster.services.accounts.projects import add_project, join, leave, projects_of
from quartermaster.services.agreements.queries import history
from quartermaster.services.capacity.pools import apply_pools, list_pools, read_settings
from tests.support import PASSWORD
from tests.support.samples import allow_calls, subscription
from tests.support.soap import TERMINATE, Tenant, constant, get, interval, offer

OFFER, STATE = offer(interval(constant(1))), get("wsag:AgreementState")


@pytest.fixture
def bob(server):
    return Tenant(server, ("bob", PASSWORD))


@pytest.fixture
def lab(site, clock, server):
    """The factory's address for a project that alice manages and bob is a member of."""
    add_project(site, "lab", clock.now)
    join(site, "lab", "alice", ProjectRole.MANAGER, clock.now)
    join(site, "lab", "bob", None, clock.now)
    return f"{server}/services/AgreementFactory?project=lab"


def owners(site, clock):
    return sorted(each.tenant for each in history(site, clock.now))


def test_members_share_agreements_and_the_audit_log_names_each(lab, alice, bob, any_site, clock):
    address = alice.send(OFFER).address
    assert bob.send(TERMINATE, address).status == 200
    assert owners(any_site, clock) == ["lab"]
    assert [(each.who, each.action) for each in audit_log(any_site, 9, actor="lab")] == [
        ("alice for lab", "agreement.create"),
        ("bob for lab", "agreement.terminate"),
    ]


def test_a_tenant_that_joins_keeps_its_own_default(site, alice, clock, server):
    alice.send(OFFER)
    add_project(site, "lab", clock.now)
    join(site, "lab", "alice", None, clock.now)
    alice.send(OFFER)
    address = alice.send(OFFER, header="<qmb:Project>lab</qmb:Project>").address
    assert owners(site, clock) == ["alice", "alice", "lab"]
    assert alice.send(STATE, address).status == 200


def test_a_viewer_reads_and_cannot_write(lab, alice, bob, site, clock):
    address = alice.send(OFFER).address
    join(site, "lab", "bob", ProjectRole.VIEWER, clock.now)
    assert bob.send(STATE, address).status == 200
    for reply in (bob.send(TERMINATE, address), bob.send(OFFER)):
        assert "You are a viewer" in reply.description


def test_one_who_leaves_loses_replies_and_subscriptions(lab, alice, bob, any_site, clock, server):
    allow_calls(any_site, inbox := f"{server}/inbox")
    message_id = "<wsa:MessageID>urn:uuid:1</wsa:MessageID>"
    address = bob.send(OFFER, lab, message_id).address
    kept = alice.send(subscription(inbox)).text("wsa:Address")
    assert bob.send(subscription(inbox)).status == 200
    leave(any_site, "lab", "bob", clock.now)
    assert "not a member" in bob.send(OFFER, lab, message_id).description
    assert 'You have left "lab"' in bob.send(OFFER, None, message_id).description
    assert bob.send(STATE, address).status == 500
    with any_site.reading() as records:
        listening = records.subscriptions.to_agreement("lab", "", clock.now)
    assert [each.key for each in listening] == [kept.rpartition("/")[2]]
    assert bob.send(OFFER, header="<qmb:Project>bob</qmb:Project>").status == 200
    assert owners(any_site, clock) == ["bob", "lab"]


@pytest.mark.parametrize("name", ["", "bob", "a b"])
def test_an_unclear_project_books_nothing(lab, bob, site, clock, name):
    reply = bob.send(OFFER, lab, f"<qmb:Project>{name}</qmb:Project>")
    assert "Name one project" in reply.description
    assert owners(site, clock) == []


def test_a_disabled_project_is_closed_to_its_members(lab, bob, site):
    set_disabled(site, "lab", True)
    for reply in (bob.send(OFFER, lab), bob.send(OFFER)):
        assert "is disabled" in reply.description


def test_the_wsdl_can_name_a_project(lab):
    assert f'location="{lab}"' in requests.get(f"{lab}&wsdl", timeout=60).text


def test_only_a_manager_changes_members(lab, server):
    with Client(server, "alice", PASSWORD) as alice, Client(server, "bob", PASSWORD) as bob:
        for refused in (
            lambda: bob.join_project("lab", "bob", "manager"),
            lambda: bob.leave_project("lab", "alice"),
            lambda: bob.join_project("bob", "alice"),
            lambda: alice.join_project("lab", "bob", default=True),
            lambda: alice.add_project("other"),
        ):
            with pytest.raises(NotAllowed):
                refused()
        with pytest.raises(InvalidRequest, match="only manager"):
            alice.leave_project("lab", "alice")
        alice.join_project("lab", "bob", "manager")
        bob.leave_project("lab", "alice")
        assert alice.projects() == []
        assert [(each.user, each.role) for each in bob.projects()[0].members] == [
            ("bob", "manager")
        ]


def test_a_tenant_gains_members_and_then_becomes_a_project(alice, bob, any_site, clock, server):
    address = alice.send(OFFER).address
    join(any_site, "alice", "bob", None, clock.now)
    assert alice.send(STATE, address).status == bob.send(STATE, address).status == 200
    add_project(any_site, "alice", clock.now, convert=True)
    assert bob.send(STATE, address).status == 200
    with Client(server, "alice", PASSWORD) as client, pytest.raises(NotAuthenticated):
        client.agreements()
    with pytest.raises(InvalidSite, match="is a project"):
        set_password(any_site, "alice", PASSWORD)


def test_member_of_makes_a_member_while_it_names_a_project(site, clock):
    def apply(**members):
        settings = replace(read_settings(site), sharing=Sharing(members=members))
        apply_pools(site, list_pools(site), clock.now, settings=settings)
        return [each.project for user in ("alice", "bob") for each in projects_of(site, user)]

    assert apply(alice="physics/higgs", bob="alice") == []
    add_project(site, "higgs", clock.now)
    assert apply(alice="physics/higgs", bob="arts/higgs", higgs="physics/higgs") == ["higgs"]
    with pytest.raises(InvalidRequest, match=r"tenants\.alice\.member_of"):
        leave(site, "higgs", "alice", clock.now)
    assert apply() == []


@pytest.mark.parametrize("before", ["new", "projects only", "left the default"])
def test_a_manager_cannot_change_where_a_user_books(site, bob, clock, server, before):
    for name in ("lab", "old"):
        add_project(site, name, clock.now)
    join(site, "lab", "alice", ProjectRole.MANAGER, clock.now)
    set_projects_only(site, "bob", before == "projects only")
    if before == "left the default":
        join(site, "old", "bob", None, clock.now)
        leave(site, "old", "bob", clock.now)
    with Client(server, "alice", PASSWORD) as manager:
        manager.join_project("lab", "bob")
        with pytest.raises(NotAllowed):
            manager.join_project("bob", "bob", default=True)
    bob.send(OFFER)
    own = ["bob"] * (before == "new")
    assert owners(site, clock) == own
    with Client(server, "bob", PASSWORD) as client:
        client.join_project("lab", "bob", default=True)
    bob.send(OFFER)
    assert owners(site, clock) == [*own, "lab"]
