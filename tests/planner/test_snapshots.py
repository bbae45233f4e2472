from dataclasses import replace
from random import Random

import pytest

from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.pools import Dimension, Pool
from quartermaster.planner import ledger as ledger_module
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.timeline.demands import Rival
from tests.support.parts import DAY, MONDAY, daily, once


def draw(random):
    amount = random.choice([1, 2, Pmf(((0, 0.5), (1, 0.4), (random.randint(2, 5), 0.1)))])
    hour, terms = random.randrange(20), {"each": {"memory": Constant(random.randrange(3))}}
    terms["group"] = random.choice([None] * 9 + ["web"])
    if random.random() < 0.4:
        return once(amount, hour * 5, hour * 5 + random.randint(1, 90), **terms)
    zone = random.choice(["UTC"] * 4 + ["Europe/Berlin"])
    return daily(amount, hour, hour + 3, random.choice([None, 3, 9]), time_zone=zone, **terms)


class Source:
    def __init__(self):
        self.entries, self.reads = {}, 0

    def __call__(self, ids):
        self.reads += len(ids)
        return [(id, self.entries[id]) for id in ids]


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_a_ledger_that_goes_through_snapshots_answers_like_one_that_does_not(
    correlation, monkeypatch
):
    monkeypatch.setattr(ledger_module, "_POINTS_IN_MEMORY", 0)
    random, source = Random(1), Source()
    pool = Pool(
        "compute", 150, "nodes", 0.99, correlation, dimensions={"memory": Dimension(160, "GiB")}
    )
    plain, restarted, verdicts = Ledger(pool), Ledger(pool), set()
    for id in range(900):
        restarted.source = source
        source.entries[id] = draw(random), "alice", Rival("slot", str(id)) if id % 50 == 0 else None
        gone = random.choice(list(source.entries)) if id % 4 == 0 else None
        for ledger in (plain, restarted):
            ledger.add(id, *source.entries[id])
            ledger.remove(gone)
        source.entries.pop(gone, None)
        if id % 130 == 0:
            snapshot = restarted.snapshot()
            restarted = Ledger.restored(pool, snapshot) if id % 260 else restarted
        elif id % 25 == 0:
            part = draw(random)
            assert restarted.shortfall(part, "bob") == plain.shortfall(part, "bob")
            verdicts.add(plain.shortfall(part, "bob") is None)
    assert verdicts == {True, False}
    assert restarted.vacancies(MONDAY, MONDAY + DAY) == plain.vacancies(MONDAY, MONDAY + DAY)


def test_a_restored_ledger_admits_and_refuses_without_reading_its_entries():
    pool, source = Pool("compute", 3000, "nodes"), Source()
    ledger, part = Ledger(pool), daily(Pmf(((1, 0.9), (3, 0.1))))
    for id in range(999):
        ledger.add(id, part, "alice")
    restored = Ledger.restored(pool, ledger.snapshot())
    restored.source = source
    assert restored.shortfall(part, "bob") is None
    assert restored.shortfall(daily(5), "bob").largest_fit == 3
    assert (len(restored), source.reads) == (999, 0)


def test_a_snapshot_of_another_pool_is_not_used():
    pool = Pool("compute", 10, "nodes")
    assert Ledger.restored(replace(pool, assurance=0.9), Ledger(pool).snapshot()) is None
