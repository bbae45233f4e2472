"""From a site file and a booking to the cluster, on PostgreSQL."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from quartermaster.client import Client
from quartermaster.enforcement.backends import knows_identity
from quartermaster.enforcement.reconciler import reconcile
from quartermaster.enforcement.slurm.commands import expand_hosts
from quartermaster.formats.site_file.site import read_site
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.sharing import PolicyRefused
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.pools import apply_pools, read_settings
from quartermaster.services.delivery.status import deliveries, pool_health
from tests.enforcement.clusters.allotments import SECOND, now
from tests.support import PASSWORD
from tests.support.parts import ALICE, BOB, HOUR, once
from tests.support.processes import eventually, launched
from tests.support.slurm import JOB_USER

SLURM_SITE = """
[pools.compute]
capacity = 4
units = "nodes"

[pools.compute.enforcement]
kind = "slurm"
conf = "{slurm.environment[SLURM_CONF]}"
lead_time = "{lead_time}"
identities = {{ alice = "{user}", bob = "nobody" }}
"""
KUBERNETES_SITE = """
[pools.compute]
capacity = 16
units = "cores"

[pools.compute.enforcement]
kind = "kubernetes"
server = "{cluster.url}"
token_file = "{cluster.token_file}"
ca_file = "{cluster.ca_file}"
identities = {{ alice = "{alice}", bob = "{bob}" }}
"""


@pytest.fixture
def dialect():
    return "postgres"


@pytest.fixture
def apply(site, tmp_path):
    def apply(template, **values):
        file = tmp_path / "site.toml"
        file.write_text(template.format(**{"user": JOB_USER, "lead_time": "P1D"} | values))
        pools, settings = read_site(file)
        apply_pools(site, pools, now(), settings=settings)

    return apply


@contextmanager
def tenants_of_a_server(url):
    with (
        launched("--database", url, "--workers", 1) as server,
        Client(server.url, "alice", PASSWORD) as alice,
        Client(server.url, "bob", PASSWORD) as bob,
    ):
        yield alice, bob


def delivered(booking, amount):
    def is_there():
        [delivery] = booking.deliveries()
        return (delivery.state, delivery.delivered) == ("Ready", amount) and delivery

    return eventually(is_there)


def after_a_pass(site, agreement):
    reconcile(site, "compute", now())
    [delivery] = deliveries(site, agreement, now())
    return delivery


def test_a_server_keeps_slurm_to_a_booking_from_start_to_end(slurm, apply, site_url):
    apply(SLURM_SITE, slurm=slurm)
    with tenants_of_a_server(site_url) as (alice, bob):
        hers = alice.reserve("compute", {1: 0.5, 3: 0.5}, duration="PT1H")
        his = bob.reserve("compute", 1, duration="PT1H")
        own, others = delivered(hers, 1).allotment, delivered(his, 1).allotment

        def nodes():
            return expand_hosts(slurm.reservations().get(own, {}).get("Nodes", ""))

        slurm.scontrol("delete", f"ReservationName={own}")
        eventually(lambda: len(nodes()) == 3)

        assert "Access denied" in slurm.submit(f"--reservation={others}").stderr
        job = slurm.start_job(f"--reservation={own}")
        shown = slurm.scontrol("show", "job", job)
        assert sum(f" NodeList={node}\n" in shown for node in nodes()) == 1

        def headroom():
            return slurm.reservations().get("qm-headroom-1.compute", {}).get("NodeCnt")

        hers.acquire(2)
        delivered(hers, 3)
        eventually(lambda: (len(nodes()), headroom()) == (3, None))
        hers.release(2)
        delivered(hers, 1)
        eventually(lambda: (len(nodes()), headroom()) == (3, "2"))
        assert slurm.jobs() == {job: "RUNNING"}

        hers.terminate()
        eventually(lambda: slurm.reservations().keys() == {others})
        assert slurm.jobs() == {}


def test_nothing_is_sold_for_a_namespace_that_is_not_set_up(kubernetes, apply, site, clock):
    own, unbound = kubernetes.new_namespace(), kubernetes.new_namespace(bound=False)
    site.identities.knows = knows_identity
    for namespace in (unbound, "no-such-namespace"):
        apply(KUBERNETES_SITE, cluster=kubernetes, alice=own, bob=namespace)
        with pytest.raises(PolicyRefused, match=f'does not know "{namespace}"'):
            create_agreement(site, BOB, Offer((once(1),)), clock.now)
    assert knows_identity(read_settings(site).enforcement["compute"], own) is True


def test_a_server_keeps_kubernetes_to_a_booking_from_start_to_end(kubernetes, apply, site_url):
    own, others = kubernetes.new_namespace(), kubernetes.new_namespace()
    apply(KUBERNETES_SITE, cluster=kubernetes, alice=own, bob=others)
    with tenants_of_a_server(site_url) as (alice, _):
        booking = alice.reserve("compute", {2: 0.5, 6: 0.5}, duration="PT1H")
        delivered(booking, 2)
        assert kubernetes.admits(own, "first", cpu="2")
        assert not kubernetes.admits(own, "second", cpu="5")
        assert not kubernetes.admits(others, "unbooked", cpu="1")

        [quota] = kubernetes.quotas(own)
        kubernetes.call("DELETE", f"namespaces/{own}/resourcequotas/{quota['metadata']['name']}")
        eventually(lambda: kubernetes.limits(own) == ["6"])
        assert not kubernetes.admits(own, "second", cpu="5")

        booking.acquire(4)
        delivered(booking, 6)
        assert kubernetes.admits(own, "second", cpu="4")
        booking.release(3)
        delivered(booking, 3)
        assert (kubernetes.limits(own), kubernetes.pods(own)) == (["6"], ["first", "second"])

        booking.terminate()
        eventually(lambda: kubernetes.pods(own) == [])
        assert kubernetes.limits(own) == ["0"]


def test_a_drained_node_is_replaced_or_else_shows_as_lacking(slurm, apply, site):
    apply(SLURM_SITE, slurm=slurm)
    part = replace(once(3), start=now(), end=now() + HOUR)
    agreement = create_agreement(site, ALICE, Offer((part,)), now())
    name = after_a_pass(site, agreement).allotment

    def drain_one():
        node = min(expand_hosts(slurm.reservations()[name]["Nodes"]))
        slurm.drain(node)
        return node

    first = drain_one()
    assert after_a_pass(site, agreement).delivered == 3
    assert first not in expand_hosts(slurm.reservations()[name]["Nodes"])

    drain_one()
    short = after_a_pass(site, agreement)
    assert (short.state, short.delivered) == ("NotReady", 2)
    assert pool_health(site, now())["compute"].lacking == 1

    slurm.scontrol("update", f"NodeName={first}", "State=UNDRAIN")
    eventually(lambda: after_a_pass(site, agreement).state == "Ready")
    assert pool_health(site, now())["compute"].lacking == 0


@pytest.mark.parametrize("lead_time", ["PT0S", "P1D"])
def test_field_case_16_the_first_ends_before_the_second_starts(
    slurm, apply, site, server, clock, lead_time
):
    apply(SLURM_SITE, slurm=slurm, lead_time=lead_time)

    def seen(booking):
        reconcile(site, "compute", clock.now)
        return booking.deliveries()[0]

    with Client(server, "alice", PASSWORD) as alice, Client(server, "bob", PASSWORD) as bob:
        clock.now = now()
        first = alice.reserve("compute", 4, start=clock.now, end=clock.now + HOUR)
        name = seen(first).allotment
        slurm.start_job(f"--reservation={name}", "--nodes=4")
        clock.now = now()
        hand_over = clock.now + 2 * SECOND
        first.change(end=hand_over)
        second = bob.reserve("compute", 4, start=hand_over, end=hand_over + HOUR)
        assert seen(second).state == "NotReady"
        assert len(slurm.reservations()) == (1 if lead_time == "PT0S" else 2)
        ended = slurm.reservations()[name]["EndTime"]
        assert ended == f"{hand_over:%Y-%m-%dT%H:%M:%S}"

        # No pass runs across the hand-over, which Slurm takes from the real clock.
        eventually(lambda: now() > hand_over + SECOND)

        def has_passed_on():
            clock.now = now()
            is_ready = seen(second).state == "Ready"
            assert not (is_ready and slurm.jobs())
            users = [each["Users"] for each in slurm.reservations().values()]
            assert lead_time != "PT0S" or len(users) <= 1
            return is_ready and users == ["nobody"]

        eventually(has_passed_on)
        [left] = slurm.reservations().values()
        assert (left["NodeCnt"], slurm.jobs()) == ("4", {})
        assert ended <= left["StartTime"]
