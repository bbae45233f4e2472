"""A webhook is told who may use a project's allotment."""

import pytest

from quartermaster.model.accounts import Account, ProjectRole
from quartermaster.services.accounts.management import add_account, set_disabled
from quartermaster.services.accounts.projects import add_project, join, leave
from tests.support.parts import once

LAB = Account("lab", is_project=True)


@pytest.fixture
def members(yard, machines, monkeypatch):
    """What the receiver has after a pass. Its reports leave the members out, as they may."""
    report = machines.report

    def without_members(data):
        status, answer = report(data)
        found = [{k: v for k, v in each.items() if k != "members"} for each in answer["allotments"]]
        return status, {"allotments": found}

    monkeypatch.setattr(machines, "report", without_members)

    def members(at=9):
        yard.run(at)
        return machines.only().get("members")

    return members


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_it_hears_of_each_change_once(yard, machines, members):
    site = yard.site
    yard.enforce(identities={"alice": "asmith"})
    add_project(site, "lab", yard.now)
    add_account(site, "carol", None)
    yard.book(once(4), by=LAB)
    assert members() == []
    for user, role in zip(("alice", "bob", "carol"), reversed(ProjectRole), strict=True):
        join(site, "lab", user, role, yard.now)
    assert (members(), machines.only()["identity"]) == (["asmith", "bob"], "lab")
    set_disabled(site, "bob", True)
    assert members() == members() == ["asmith"]
    assert len(machines.calls) == 3
    set_disabled(site, "lab", True)
    assert members() == []


def test_a_change_that_it_refused_is_sent_again(yard, machines, members):
    add_project(yard.site, "lab", yard.now)
    join(yard.site, "lab", "bob", None, yard.now)
    yard.book(once(4), by=LAB)
    assert members() == ["bob"]
    leave(yard.site, "lab", "bob", yard.now)
    machines.broken["provide"] = "500 Internal Server Error"
    assert members() == ["bob"]
    machines.broken.clear()
    assert members(at=9.01) == []


def test_a_user_with_members_is_one_of_them(yard, members):
    yard.book(once(4))
    assert members() is None
    join(yard.site, "alice", "bob", None, yard.now)
    assert members() == ["alice", "bob"]
    leave(yard.site, "alice", "bob", yard.now)
    assert members() == ["alice"]


def test_members_that_it_reports_wrongly_are_put_back(yard, machines):
    add_project(yard.site, "lab", yard.now)
    yard.book(once(4), by=LAB)
    yard.run(9)
    machines.only()["members"] = ["mallory"]
    yard.run()
    assert machines.only()["members"] == []
