"""A project's members share its reservation on real Slurm."""

import os
from dataclasses import replace

import pytest

from quartermaster.client import Client
from quartermaster.enforcement.backends import knows_identity
from quartermaster.enforcement.pacing import Pace
from quartermaster.enforcement.reconciler import reconcile
from quartermaster.model.accounts import Account, ProjectRole
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.errors import NotAllowed
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import PolicyRefused
from quartermaster.services.accounts.management import add_account
from quartermaster.services.accounts.projects import add_project, join, leave
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.delivery.status import deliveries, pool_health
from tests.enforcement.clusters.allotments import now
from tests.support import PASSWORD
from tests.support.parts import HOUR, once
from tests.support.processes import eventually

# Slurm does not know dave, and with accounting it has no association for erin.
IDENTITIES = {"alice": "daemon", "bob": "bin", "carol": "nobody", "erin": "sys"}


@pytest.fixture
def dialect():
    return "sqlite"


class Lab:
    def __init__(self, site, slurm):
        self.site, self.slurm, self.pace = site, slurm, Pace()
        add_project(site, "lab", now())
        for name in ("carol", "dave", "erin"):
            add_account(site, name, None)

    def enforce(self, capacity=4, units="nodes", **identities):
        conf = self.slurm.environment["SLURM_CONF"]
        setup = SlurmSetup(conf=conf, identities=IDENTITIES | identities)
        pools, settings = (
            [Pool("compute", capacity, units)],
            Settings(enforcement={"compute": setup}),
        )
        apply_pools(self.site, pools, now(), settings=settings)

    def join(self, *users, role=None):
        for user in users:
            join(self.site, "lab", user, role, now())

    def book(self, quantity):
        part = replace(once(quantity), start=now(), end=now() + HOUR)
        return create_agreement(self.site, Account("lab", is_project=True), Offer((part,)), now())

    def run(self, passes=1):
        """Returns the users of each reservation but the headroom."""
        for _ in range(passes):
            reconcile(self.site, "compute", now(), self.pace)
        found = self.slurm.reservations()
        return [each["Users"] for name, each in found.items() if "headroom" not in name]


@pytest.fixture
def lab(site, slurm):
    return Lab(site, slurm)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can run jobs as several users")
def test_members_share_one_reservation_and_one_who_leaves_loses_it(lab, slurm, site, server, clock):
    lab.enforce()
    lab.join("alice", "bob", "dave")
    lab.join("carol", role=ProjectRole.VIEWER)
    clock.now = now()
    with Client(server, "bob", PASSWORD, project="lab") as bob:
        booking = bob.reserve("compute", 2, start=clock.now, end=clock.now + HOUR)
        # By the third pass, the pool is left alone.
        assert lab.run(passes=3) == ["bin,daemon"]
        clock.now = now()
        [delivery] = booking.deliveries()
        inside = f"--reservation={delivery.allotment}"
        stays = slurm.start_job(inside, user="daemon")
        slurm.start_job(inside, user="bin")
        assert slurm.submit(inside, "--hold", user="bin").returncode == 0
        assert "Access denied" in slurm.submit(inside, user="nobody").stderr

        leave(site, "lab", "bob", now())
        assert lab.run() == ["daemon"]
        assert "Access denied" in slurm.submit(inside, user="bin").stderr
        eventually(lambda: slurm.jobs() == {stays: "RUNNING"})
        with pytest.raises(NotAllowed, match="not a member"):
            booking.terminate()

    leave(site, "lab", "alice", now())
    assert lab.run() == ["root"]
    eventually(lambda: not slurm.jobs())
    assert pool_health(site, now())["compute"].problem is None


def test_a_member_whom_slurm_does_not_know_holds_up_nobody(lab, slurm, site):
    lab.enforce()
    site.identities.knows = knows_identity
    lab.join("dave")
    with pytest.raises(PolicyRefused, match='does not know "dave"'):
        lab.book(1)
    lab.join("alice", "erin")
    agreement = lab.book(1)
    assert lab.run() == ["daemon,sys" if slurm.version == "22.05" else "daemon"]
    assert deliveries(site, agreement, now())[0].state == "Ready"


def test_a_projects_share_of_the_headroom_follows_its_members(lab, site):
    lab.enforce(16, "cores")
    lab.join("alice")
    lab.book(Pmf(((2, 0.95), (6, 0.05))))
    assert lab.run(passes=2) == ["daemon"] * 2
    lab.join("bob")
    assert lab.run() == ["bin,daemon"] * 2


@pytest.mark.parametrize(
    ("entry", "users"), [("nobody", "daemon,nobody"), ("users:bin,nobody", "bin,nobody")]
)
def test_an_entry_adds_a_user_or_replaces_the_members(lab, entry, users):
    lab.enforce(lab=entry)
    lab.join("alice")
    lab.book(1)
    assert lab.run() == [users]
