import pytest

from quartermaster.model.pools import Dimension, Pool
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
from tests.support.soap import constant
from tests.wire.booking import amount, at, book, create, end, part, resource, start

BIG = '<qm:require attribute="memory" test="atLeast" value="0.25 TiB"/>'


@pytest.fixture(autouse=True)
def _pools(site, clock):
    servers = [
        Pool(name, 4, "nodes", kind="server", attributes={"zone": zone, "memory": memory})
        for name, zone, memory in [("a", "n", "64 GiB"), ("b", "s", "512 GiB"), ("c", "s", "8 GiB")]
    ]
    cores = Pool("vms", 64, "cores", kind="vm", dimensions={"memory": Dimension(64, "GiB")})
    apply_pools(site, [*POOLS, *servers, cores], clock.now)


@pytest.mark.parametrize(("uri", "kind"), [("kind:server", "server"), ("any", None)])
def test_the_agreement_names_the_chosen_pool_and_keeps_what_was_asked(alice, shared, uri, kind):
    (placed,) = book(alice, shared, part("db", 1, uri, BIG)).parts
    assert (placed.pool, placed.kind) == ("b", kind)
    assert [str(need) for need in placed.requires] == ["memory >= 0.25 TiB"]


@pytest.mark.parametrize(("relation", "pool"), [("same", "c"), ("different", "a")])
def test_a_zone_rule_steers_the_choice_of_pools(alice, shared, relation, pool):
    names = "<qm:part>db</qm:part><qm:part>web</qm:part>"
    rule = f'<qm:ZoneRule relation="{relation}">{names}</qm:ZoneRule>'
    terms = part("db", 4, "kind:server", BIG) + part("web", 4, "kind:server")
    agreement = book(alice, shared, terms, rule)
    assert {part.name: part.pool for part in agreement.parts} == {"db": "b", "web": pool}
    assert [rule.relation for rule in agreement.zone_rules] == [relation]


def test_every_dimension_must_fit(alice, shared):
    each = '<qm:each dimension="memory" value="4096" units="MiB"/>'
    assert alice.send(create(part("app", 17, "kind:vm", each))).code == "NoCapacity"
    assert (
        book(alice, shared, part("app", 16, "kind:vm", each)).parts[0].each["memory"].value == 4096
    )


def test_a_skip_frees_capacity_and_a_spike_takes_it(alice, shared):
    def span(first, last):
        return f"<qm:startTime>{at(first)}</qm:startTime><qm:endTime>{at(last)}</qm:endTime>"

    deviations = (
        "<qm:trend><qm:perMonth>0.05</qm:perMonth></qm:trend>"
        f"<qm:skip>{span(10, 11)}</qm:skip><qm:spike>{span(12, 13)}{constant(4)}</qm:spike>"
    )
    terms = start(9) + end(17) + resource() + amount(6, deviations=deviations)
    assert book(alice, shared, terms).parts[0].trend.per_month == 0.05
    assert alice.send(create(part("app", 10, hours=(10, 11)))).status == 200
    assert alice.send(create(part("app", 1, hours=(12, 13)))).code == "NoCapacity"
