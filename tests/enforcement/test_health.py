"""Lost nodes lower a pool. The cluster is a fake with 8 nodes, and times are hours from MONDAY."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal

import pytest
from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.enforcement import reconciler
from quartermaster.enforcement.backend import ActualState, BackendError
from quartermaster.enforcement.cluster_health import ClusterHealth
from quartermaster.enforcement.status import statuses
from quartermaster.model.billing.money import Bank
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.delivery.node_health import MaintenanceReservation
from quartermaster.model.errors import InvalidRequest, QuartermasterError
from quartermaster.services.billing import bank
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools, availability
from quartermaster.services.site import Site
from tests.support import POOLS
from tests.support.enforcing import Machines, Yard, hour
from tests.support.parts import BOB, MINUTE, once

SETUP = SlurmSetup(conf="/nonexistent/slurm.conf")


class Cluster:
    def __init__(self):
        self.nodes = {f"n{number}": 1 for number in range(1, 9)}
        self.broken, self.maintenance, self.amounts, self.answers = {}, [], {}, True

    def health(self, now):
        if not self.answers:
            raise BackendError("no answer")
        return ClusterHealth(dict(self.nodes), dict(self.broken), list(self.maintenance))

    def drain(self, *nodes):
        self.broken |= dict.fromkeys(nodes, "drained")

    def reserve(self, name, start, end, *nodes):
        reservation = MaintenanceReservation(name, hour(start), hour(end), frozenset(nodes))
        self.maintenance.append(reservation)

    def report(self, known, now):
        return {name: ActualState(amount) for name, amount in self.amounts.items()}

    def demand(self, running, now):
        return {}

    def keep_headroom(self, allotments, headroom, now):
        pass

    def provide(self, allotment, now):
        self.amounts[allotment.name] = allotment.amount

    def withdraw(self, name, now):
        self.amounts.pop(name, None)
        return True

    def clean_up(self, allotment, now):
        return True


class Centre(Yard):
    def wait(self, minutes=1):
        """A pass now, and one after so long."""
        self.run()
        self.now += minutes * MINUTE
        self.run()

    def free(self, *hours, pool="compute"):
        spans = [(hour(each), hour(each + 0.5)) for each in hours or [1000]]
        found = [availability(self.site, pool, *span, self.now) for span in spans]
        return [min((each.free for each in vacancies), default=0) for vacancies in found]

    def windows(self):
        return maintenance.list_windows(self.site, self.now)

    def plan(self, start, end, **terms):
        maintenance.plan(self.site, "compute", hour(start), hour(end), self.now, **terms)


@pytest.fixture
def cluster(monkeypatch):
    cluster = Cluster()
    monkeypatch.setattr(reconciler, "open_backend", lambda pool, setup: cluster)
    return cluster


@pytest.fixture
def centre(site, cluster):
    centre = Centre(site, Machines(), SETUP)
    centre.size(8)
    centre.enforce()
    centre.wait()
    return centre


def test_a_drained_node_is_not_sold_for_any_later_time_until_it_returns(centre, cluster):
    cluster.drain("n3")
    centre.wait()
    with pytest.raises(QuartermasterError, match="short by 1 node"):
        centre.book(once(8, 5000, 5001))
    [window] = centre.windows()
    assert (window.amount, window.end, window.reason) == (1, None, "Cluster: n3 is drained")
    [status] = statuses(centre.site, centre.now)
    assert (status.lost, status.losses) == (1, [window])
    with pytest.raises(InvalidRequest, match="ends when they return"):
        maintenance.cancel(centre.site, window.key, centre.now)

    centre.wait(10)
    assert centre.windows() == [window]
    cluster.broken.clear()
    centre.wait()
    centre.book(once(8, 5000, 5001))


def test_a_flapping_node_changes_nothing_whether_it_counts_as_working_or_lost(centre, cluster):
    for usual, brief, free in ({}, {"n1": "down"}, 8), ({"n1": "down"}, {}, 7):
        cluster.broken = usual
        centre.wait()
        for state in [brief, usual] * 3:
            cluster.broken = state
            centre.wait(0.9)
            assert centre.free() == [free]


def test_a_tenant_is_refunded_for_the_time_that_a_node_was_lost(centre, cluster):
    centre.configure(tariff=Tariff(currency="EUR", rates={"compute": Decimal(1)}, bank=Bank()))
    bank.deposit(centre.site, "alice", Decimal(100), "", centre.now)
    key = centre.book(once(8, 9, 17))
    centre.run(9)
    cluster.drain("n1")
    centre.now = hour(10) - MINUTE
    centre.wait()
    assert centre.has(key) == [7]
    cluster.broken.clear()
    centre.now = hour(13) - MINUTE
    centre.wait()
    assert centre.has(key) == [8]
    assert bank.balance(centre.site, "alice", centre.now).available == 100 - 64 + 3


def test_only_the_tenant_who_gives_way_is_shrunk(centre, cluster):
    keys = centre.book(once(4)), centre.book(once(4), by=BOB)
    centre.run(9)
    cluster.drain("n1")
    centre.wait()
    assert list(cluster.amounts.values()) == [4, 4]
    assert sorted(centre.has(*keys)) == [3, 4]


def test_spare_nodes_absorb_a_loss_and_a_node_that_is_gone_is_lost(centre, cluster):
    centre.size(6)
    cluster.drain("n1", "n2")
    centre.wait()
    assert centre.windows() == []
    del cluster.nodes["n3"]
    centre.wait()
    assert centre.free() == [5]
    cluster.nodes["n9"] = 1
    centre.wait()
    assert centre.free() == [6]


def test_a_node_with_several_causes_counts_once(centre, cluster):
    cluster.drain("n1")
    cluster.reserve("firmware", 100, 104, "n1", "n2")
    cluster.reserve("cables", 102, 106, "n2", "n3")
    centre.wait()
    assert centre.free(99, 100, 102, 104, 106) == [7, 6, 5, 5, 7]
    cluster.maintenance.clear()
    centre.wait()
    assert centre.free(102) == [7]


def test_the_operators_window_and_a_reservation_at_that_time_count_once(centre, cluster):
    centre.plan(100, 104, amount=2)
    cluster.reserve("firmware", 100, 105, "n1", "n2", "n3")
    centre.wait()
    assert centre.free(100, 104, 105) == [5, 5, 8]


@pytest.mark.parametrize(("reason", "free"), [("fans", [7, 5, 7]), ("Fans of n1, n2.", [7, 6, 8])])
def test_a_distant_window_covers_a_lost_node_only_if_it_names_it(centre, cluster, reason, free):
    centre.plan(100, 104, amount=2, reason=reason)
    cluster.drain("n1")
    centre.wait()
    assert centre.free(99, 100, 104) == free


@pytest.mark.parametrize("by", ["window", "reservation"])
def test_nodes_drained_for_maintenance_are_expected_back_at_its_end(centre, cluster, by):
    if by == "window":
        centre.plan(2, 4, amount=2)
    else:
        cluster.reserve("firmware", 2, 4, "n1", "n2")
    centre.run(0)
    cluster.drain("n1", "n2")
    centre.wait()
    assert centre.free(1, 2, 4) == [6, 6, 8]

    centre.now, cluster.maintenance = hour(4), []
    del cluster.broken["n1"]
    centre.wait(0.5)
    assert centre.free() == [8]
    centre.wait(3)
    assert centre.free() == [7]


def test_pools_on_the_same_nodes_share_one_loss(centre, cluster):
    pools = [replace(POOLS[0], name=name, capacity=4) for name in ("compute", "teaching")]
    apply_pools(centre.site, pools, centre.now)
    centre.configure(enforcement={"compute": SETUP, "teaching": SETUP})
    cluster.drain("n1", "n2", "n3")
    for centre.pool in "compute", "teaching":
        centre.wait()
    assert centre.free() + centre.free(pool="teaching") == [2, 3]


@pytest.mark.parametrize("nodes", [None, {}, {"n1": 0}, {"n1": float("nan")}, {"n1": -1}])
def test_no_answer_or_a_senseless_one_changes_nothing(centre, cluster, nodes):
    cluster.drain("n1")
    centre.wait()
    before = centre.windows()
    cluster.answers, cluster.nodes, cluster.broken = nodes is not None, nodes, {}
    centre.wait(10)
    assert centre.windows() == before != []
    assert nodes is not None or "no answer" in centre.health().problem


@pytest.mark.parametrize("enforcement", [{}, {"compute": replace(SETUP, follow_health=False)}])
def test_a_pool_that_no_longer_follows_its_nodes_is_whole_again(centre, cluster, enforcement):
    cluster.drain("n1")
    centre.wait()
    centre.configure(enforcement=enforcement)
    centre.run()
    assert centre.free() == [8]


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_other_servers_finish_the_wait_and_lower_the_pool_once(centre, cluster, site_url):
    cluster.drain("n1")
    centre.run()
    centre.now += MINUTE

    def serve(_):
        with Site.open(site_url) as site:
            reconciler.reconcile(site, "compute", centre.now)

    with ThreadPoolExecutor() as threads:
        list(threads.map(serve, range(3)))
    assert [window.amount for window in centre.windows()] == [1]


def test_the_operator_sees_the_loss_and_the_audit_log_has_it(centre, cluster, site_url):
    cluster.drain("n3")
    centre.wait()
    for command, shown in (
        (["enforcement"], "n3 is drained"),
        (["maintenance", "list"], "n3 is drained"),
        (["audit"], "health.lower"),
    ):
        printed = CliRunner().invoke(application(command), [*command, "--database", site_url])
        assert shown in printed.output
