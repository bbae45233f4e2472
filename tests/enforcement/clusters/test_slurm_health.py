"""What an administrator does to Slurm's nodes reaches the planner and the tenants."""

from dataclasses import replace
from datetime import timedelta

import pytest

from quartermaster.enforcement.reconciler import reconcile
from quartermaster.enforcement.slurm.commands import slurm_time
from quartermaster.formats.site_file.site import read_site
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.notifications import Endpoint, Event
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.pools import apply_pools, availability
from quartermaster.services.delivery.status import deliveries
from quartermaster.services.notifications.outbox import deliver, due_messages
from quartermaster.services.notifications.subscriptions import subscribe
from tests.enforcement.clusters.allotments import now
from tests.support.parts import ALICE, DAY, HOUR, once
from tests.support.processes import eventually
from tests.support.slurm import JOB_USER, running_slurm

SITE = """
[pools.compute]
capacity = 4
units = "nodes"

[pools.compute.enforcement]
kind = "slurm"
conf = "{conf}"
health_wait = "0s"
identities = {{ alice = "{user}" }}
"""


@pytest.fixture
def dialect():
    return "sqlite"


def enforce(site, slurm, tmp_path):
    file = tmp_path / "site.toml"
    file.write_text(SITE.format(conf=slurm.environment["SLURM_CONF"], user=JOB_USER))
    pools, settings = read_site(file)
    settings = replace(settings, callback_urls=("http://127.0.0.1/",))
    apply_pools(site, pools, now(), settings=settings)


def book(site, amount, start):
    part = replace(once(amount), start=start, end=start + HOUR)
    return create_agreement(site, ALICE, Offer((part,)), now())


def free_after_passes(site, start):
    for _ in range(2):
        reconcile(site, "compute", now())
    [vacancy] = availability(site, "compute", start, start + HOUR, now())
    return vacancy.free


def test_a_drained_node_is_off_sale_and_its_tenant_told_until_it_returns(site, slurm, tmp_path):
    enforce(site, slurm, tmp_path)
    events = frozenset({Event.DEGRADED, Event.RESTORED})
    subscribe(site, ALICE, None, Endpoint("http://127.0.0.1/alice"), events, None, now())
    running, later = book(site, 4, now()), now() + 30 * DAY

    def told():
        queued = due_messages(site, now())
        for each in queued:
            deliver(site, each, lambda message: True, now())
        return [each.message.notice.event for each in queued]

    assert free_after_passes(site, later) == 4

    slurm.drain("node4")
    assert free_after_passes(site, later) == 3
    assert told() == [Event.DEGRADED]
    assert deliveries(site, running, now())[0].delivered == 3
    with pytest.raises(QuartermasterError, match="short by 1 node"):
        book(site, 4, later)

    slurm.scontrol("update", "NodeName=node4", "State=UNDRAIN")
    eventually(slurm.is_idle)
    assert free_after_passes(site, later) == 4
    assert told() == [Event.RESTORED]
    assert deliveries(site, running, now())[0].delivered == 4


def test_a_maintenance_reservation_lowers_the_pool_for_its_time(site, slurm, tmp_path):
    enforce(site, slurm, tmp_path)
    start = (now() + 3 * DAY).replace(microsecond=0)
    times = f"StartTime={slurm_time(int(start.timestamp()))}", "Duration=120"
    slurm.scontrol(
        "create", "ReservationName=firmware", *times, "Nodes=node[1-2]", "Users=root", "Flags=MAINT"
    )
    hours = [start + timedelta(hours=count) for count in (-1, 0, 1, 2)]
    assert [free_after_passes(site, each) for each in hours] == [4, 2, 2, 4]


def test_cloud_nodes_that_are_powered_down_are_working(site, slurm_version, tmp_path, monkeypatch):
    with running_slurm(nodes=3, version=slurm_version) as slurm:
        monkeypatch.setenv("PATH", slurm.environment["PATH"])
        enforce(site, slurm, tmp_path)
        assert free_after_passes(site, now() + DAY) == 3
