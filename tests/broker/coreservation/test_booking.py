from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.broker.peers.status import peer_status, unsettled
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import Choice, Option
from quartermaster.model.agreements.quantities import Constant, Pmf, Range
from quartermaster.model.agreements.requirements import ZoneRule
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.prices import Price, Tariff
from quartermaster.model.errors import AgreementIdInUse, ApprovalRequired, InvalidOffer
from quartermaster.model.peers import Selector
from quartermaster.model.sharing import PolicyRefused, Quota, Sharing
from quartermaster.services.agreements import approvals
from tests.support.brokering import BOTH, COMPUTE, NETWORK, SECOND, STORAGE, rate
from tests.support.parts import HOUR, MINUTE, MONDAY, once


def test_an_offer_for_a_peers_pool_is_booked_there_and_one_for_its_own_asks_nobody(grid):
    north = grid.site(COMPUTE)
    broker = grid.site(STORAGE).link({"north": north})
    alice = broker.client()

    assert alice.reserve("storage", 5, start=MONDAY, duration=HOUR).read().sites == {}
    assert north.heard == []
    agreement = alice.reserve([once(4)], agreement_id="run").read()

    assert (agreement.parts, agreement.sites) == ((once(4),), {"main": "north"})
    assert [(s.tenant, s.termination_time) for s in north.live()] == [("broker", once(4).end)]
    assert len(alice.agreements()) == 2
    assert unsettled(broker.site) == []
    with pytest.raises(InvalidOffer, match='Did you mean "compute"'):
        alice.reserve([once(1, pool="compte")])


def test_the_peers_pools_are_templates_and_their_room_is_that_of_the_roomiest(grid):
    north, south = grid.site(COMPUTE), grid.site(replace(COMPUTE, capacity=6), STORAGE)
    alice = grid.site(replace(STORAGE, capacity=7)).link({"north": north, "south": south}).client()
    north.client().reserve([once(8, 9, 12)])

    assert {pool.name: pool.capacity for pool in alice.pools()} == {"compute": 16, "storage": 7}
    vacancies = alice.availability("compute", MONDAY + 9 * HOUR, MONDAY + 17 * HOUR)
    assert [(v.end.hour, v.free) for v in vacancies] == [(12, 6), (17, 10)]


def test_a_part_that_starts_now_and_leaves_the_pool_and_the_size_open_is_settled(grid, clock):
    alice = grid.site(STORAGE).link({"north": grid.site(COMPUTE)}).client()
    wanted = once(Range(2, 50), pool=None, kind="server", start=-2000)

    (part,) = alice.reserve([wanted]).read().parts

    assert (part.pool, part.start, part.intervals[0].quantity) == ("compute", clock(), Constant(10))


def test_the_refusal_is_that_of_the_site_that_came_closest(grid):
    quota = Sharing(quotas=(Quota(tenant="broker", pool="compute", peak=2),))
    small, strict = grid.site(replace(COMPUTE, capacity=3)), grid.site(COMPUTE, sharing=quota)
    broker = grid.site().link(
        {"a": small, "b": strict, "c": grid.site(replace(COMPUTE, capacity=4))}
    )

    with pytest.raises(NoCapacity, match="at most 4 fit"):
        broker.client().reserve([once(5)])
    with pytest.raises(PolicyRefused, match='At the site "b"'):
        broker.link({"b": strict}).client().reserve([once(5)])


def test_a_site_learns_nothing_of_the_tenant_and_keeps_tenants_groups_apart(grid):
    north = grid.site(COMPUTE)
    broker = grid.site().link({"north": north})
    part = once(Pmf(((0, 0.95), (8, 0.05))), group="hush-group", term_names={"end": "hush-term"})
    terms = {"agreement_id": "hush-id", "name": "hush-name", "filter": 'site != "hush"'}

    agreement = broker.client("broker").reserve([part], on_behalf_of="hush-user", **terms).read()
    broker.client("alice").reserve([part])

    assert (agreement.parts, agreement.on_behalf_of) == ((part,), "hush-user")
    assert len(north.live()) == 2
    assert not any(word in b"".join(north.heard) for word in (b"hush", b"alice"))
    with pytest.raises(NoCapacity):
        broker.client("alice").reserve([part])


def test_one_agreement_id_books_once_however_it_is_sent(grid):
    north = grid.site(COMPUTE)
    broker = grid.site().link({"north": north})
    clients = [broker.client() for _ in range(3)]

    with ThreadPoolExecutor(3) as threads:
        handles = list(threads.map(lambda c: c.reserve([once(8)], agreement_id="x"), clients))

    assert len({handle.key for handle in handles}) == len(north.live()) == 1
    with pytest.raises(AgreementIdInUse):
        clients[0].reserve([once(1)], agreement_id="x")


def test_the_brokers_own_quota_counts_what_is_booked_at_all_its_peers(grid):
    north, south = grid.site(COMPUTE), grid.site(COMPUTE)
    quota = Sharing(quotas=(Quota(tenant="alice", pool="compute", peak=12),))
    broker = grid.site().link({"north": north, "south": south})
    broker.configure(sharing=quota)
    alice = broker.client()
    alice.reserve([once(8)])

    with pytest.raises(PolicyRefused, match='quota of "alice"'):
        alice.reserve([once(5)])
    alice.reserve([once(4)])

    assert north.free() + south.free() == 8
    assert [each.peak for each in alice.entitlements()] == [12]


@pytest.mark.parametrize(
    ("selector", "sites"), [(Selector.ROUND_ROBIN, "abab"), (Selector.LEAST_USED, "abbb")]
)
def test_the_selector_decides_among_equal_offers(grid, selector, sites):
    peers = {"a": grid.site(COMPUTE), "b": grid.site(COMPUTE)}
    broker = grid.site().link(peers, selector=selector)
    alice = broker.client()

    booked = [alice.reserve([once(size)]).read().sites["main"] for size in (6, 1, 1, 1)]

    assert "".join(booked) == sites
    records = peer_status(broker.site, grid.clock())
    assert [each.booked for each in records] == [sites.count("a"), sites.count("b")]


def test_parts_are_booked_together_at_peers_and_locally_for_one_price(grid, site_url, any_site):
    north = grid.site(COMPUTE, tariff=rate(2, "USD"))
    south = grid.site(STORAGE, tariff=rate(1))
    tariff = Tariff(currency="EUR", exchange={"USD": Decimal(2)}, rates={"network": Decimal(3)})
    broker = grid.site(NETWORK, url=site_url, tariff=tariff).link({"north": north, "south": south})
    alice = broker.client()
    parts = *BOTH, once(1, name="link", pool="network")

    def free():
        return north.free(), south.free("storage"), broker.free("network")

    with pytest.raises(NoCapacity, match='"network"'):
        alice.reserve([*BOTH, once(11, name="link", pool="network")])
    hold = alice.hold(parts, lifetime=10 * MINUTE)

    assert hold.read().sites == {"cpu": "north", "disk": "south"}
    assert hold.read().price == Price(Decimal(32 + 320 + 24), "EUR")
    assert north.live()[0].termination_time == grid.clock() + 10 * MINUTE
    hold.commit()
    broker.tend(HOUR)
    assert free() == (6, 60, 9)
    hold.terminate(reason="done")
    assert (free(), unsettled(broker.site)) == ((10, 100, 10), [])


def test_parts_that_do_not_fit_beside_each_other_go_to_different_sites(grid):
    peers = {name: grid.site(COMPUTE) for name in "abc"}
    alice = grid.site().link(peers).client()
    parts = [once(6, name=name) for name in "wxyz"]

    with pytest.raises(NoCapacity):
        alice.reserve(parts)
    assert sorted(alice.reserve(parts[:3]).read().sites.values()) == ["a", "b", "c"]


def test_parts_with_one_window_start_together_across_sites(grid):
    north, south = grid.site(COMPUTE), grid.site(STORAGE)
    north.client().reserve([once(10, 9, 11)])
    south.client().reserve([once(100, 10, 13, pool="storage")])
    alice = grid.site().link({"north": north, "south": south}).client()

    agreement = alice.reserve([replace(part, duration=HOUR) for part in BOTH]).read()

    assert [part.start.hour for part in agreement.parts] == [13, 13]


def test_choices_optional_parts_and_zone_rules_hold_across_sites(grid):
    def zoned(pool, zone):
        return grid.site(replace(pool, attributes={"zone": zone}))

    peers = {"a": zoned(COMPUTE, "x"), "b": zoned(STORAGE, "y"), "c": zoned(STORAGE, "x")}
    alice = grid.site().link(peers, selector=Selector.LEAST_RECENTLY_USED).client()
    extra = once(99, name="extra", optional=("resource",))
    options = (Option((part,)) for part in (once(11), once(1, pool="storage"), once(1)))

    ruled = alice.reserve(Offer((*BOTH, extra), zone_rules=(ZoneRule("same", ("cpu", "disk")),)))
    chosen = alice.reserve(Offer((), choices=(Choice("ExactlyOne", tuple(options)),)))

    assert ruled.read().sites == {"cpu": "a", "disk": "c"}
    assert [part.name for part in ruled.read().ignored] == ["extra"]
    assert chosen.read().pools == ("storage",)


@pytest.mark.parametrize(("approved", "state"), [(True, "Observed"), (False, "Rejected")])
def test_an_agreement_is_pending_until_its_sites_operator_decides(grid, approved, state):
    north, south = grid.site(replace(COMPUTE, approval=True)), grid.site(STORAGE)
    broker = grid.site().link({"north": north, "south": south})
    with pytest.raises(ApprovalRequired):
        broker.client().reserve(BOTH)
    assert south.free("storage") == 100
    handle = broker.client().reserve(BOTH, pending=True)
    assert handle.read().state == "Pending"

    if approved:
        approvals.approve(north.site, north.live()[0].key, grid.clock())
    else:
        approvals.reject(north.site, north.live()[0].key, None, grid.clock())
    broker.tend(20 * SECOND)

    assert (handle.read().state, south.free("storage")) == (state, 60 if approved else 100)
