from dataclasses import replace
from random import Random

import pytest

from benchmarks import profiles
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.pools import Dimension, Pool
from quartermaster.planner.ledger import Ledger
from tests.support.parts import DAY, MONDAY, once

POOL = Pool("compute", 50, "nodes", dimensions={"memory": Dimension(100, "GiB")})


def filled(pool, parts):
    ledger = Ledger(pool)
    for id, part in enumerate(parts):
        ledger.add(id, part, "alice")
    return ledger


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_a_resized_ledger_answers_like_a_new_one(correlation):
    random, verdicts = Random(1), set()
    parts = [profiles.mixed(random) for _ in range(25)]
    offers = [once(3, each={"memory": Constant(30)}), *(once(n, 0, 96) for n in (1, 10, 20))]
    ledger = filled(replace(POOL, correlation=correlation), parts)
    for capacity, memory in [(50, 100), (66, 70), (35, 130), (60, 100)]:
        dimensions = {"memory": Dimension(memory, "GiB")}
        pool = replace(ledger.pool, capacity=capacity, dimensions=dimensions, description="New")
        assert ledger.redefine(pool)
        new = filled(pool, parts)
        assert ledger.vacancies(MONDAY, MONDAY + DAY) == new.vacancies(MONDAY, MONDAY + DAY)
        for offer in offers:
            assert ledger.room(offer, "bob") == new.room(offer, "bob")
            verdicts.add(new.room(offer, "bob") is None)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    "change",
    [{"capacity": 500}, {"assurance": 0.9}, {"correlation": 0}, {"units": "x"}, {"dimensions": {}}],
)
def test_a_change_that_outdates_the_sums_takes_a_new_ledger(change):
    ledger = Ledger(POOL)
    assert not ledger.redefine(replace(POOL, **change))
    assert ledger.pool == POOL


def test_a_snapshot_outlives_a_resize():
    snapshot = filled(POOL, [once(40)]).snapshot()
    restored = Ledger.restored(replace(POOL, capacity=60), snapshot)
    restored.source = lambda _: [(0, (once(40), "alice", None))]
    assert restored.room(once(30), "bob") == 20
