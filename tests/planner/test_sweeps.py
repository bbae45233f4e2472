"""A search that reads a sweep answers as the reference does, and as one that splits its span."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from benchmarks import mix
from benchmarks.mixed_sites import filled_ledger, full_pool
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.errors import LimitReached
from quartermaster.model.time.instants import to_instant
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.placement.counter_offers import counter_offers
from quartermaster.planner.placement.shifting import earliest_fit, shifted
from quartermaster.planner.step_budget import StepBudget
from quartermaster.planner.timeline import sweeps, views
from tests.planner.test_against_reference import RUNS, Comparison, draw_pool
from tests.support.parts import DAY, MONDAY

PARTS = mix.reservations(24, seed=3, largest=30)


def sweep_of(ledger):
    return ledger._registers[None]._sweeper._sweep


def context_of(ledger):
    return PlanningContext({mix.POOL: ledger}, "alice", mix.NOW)


@pytest.mark.parametrize("name", ["clock changes", "month ends", "long series", "endless weeks"])
def test_swept_ledgers_give_the_answers_of_the_reference(name, monkeypatch):
    monkeypatch.setattr(views, "_SCATTERED", 1)
    verdicts = Counter()
    for seed in range(2):
        random = Random(f"swept {name} {seed}")
        draws, horizon = RUNS[name][0](random)
        comparison = Comparison(draw_pool(random), horizon)
        verdicts += comparison.play(random, draws, 20)
        verdicts["swept"] += bool(sweep_of(comparison.ledger))
    assert verdicts["swept"]
    assert min(verdicts["admitted"], verdicts["refused"]) >= 4


def test_a_sweep_that_followed_changes_equals_a_new_one():
    pool, random = full_pool(PARTS, 0.5), Random(1)
    ledger, booked = Ledger(pool, salt=1), {}
    span = to_instant(MONDAY), to_instant(MONDAY + 400 * DAY)
    for key, part in enumerate(mix.reservations(60, seed=4, largest=30)):
        ledger.add(key, booked.setdefault(key, part), "alice")
        if key > 20 and random.random() < 0.4:
            ledger.remove(gone := random.choice(list(booked)))
            del booked[gone]
        if key > 20 and random.random() < 0.5:
            with ledger.trial():
                ledger.add_tentative(random.choice(PARTS), "bob")
                ledger.totals(*span, exact=False)
    new = Ledger(pool, salt=1)
    for key, part in booked.items():
        new.add(key, part, "alice")
    for each in ledger, new:
        each.totals(*span, exact=False)
    for field in "edges", "rows", "enough":
        assert (getattr(sweep_of(ledger), field) == getattr(sweep_of(new), field)).all()


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_counter_offers_are_those_of_a_search_that_splits(correlation, monkeypatch):
    pool = full_pool(PARTS, correlation)
    series = replace(mix.daily_series(pool.capacity // 2), end=MONDAY + 70 * DAY)

    def answers():
        ledger = filled_ledger(pool, PARTS)
        lack = ledger.shortfall(series, "alice").short_by
        offers = counter_offers(context_of(ledger), Offer((series,)), ())
        parts = (offer.parts[0] for offer, _ in offers)
        found = [(part.start, part.intervals, set(part.skips)) for part in parts]
        return bool(sweep_of(ledger)), lack, found

    was_swept, lack, swept = answers()
    monkeypatch.setattr(sweeps, "_MOST_PIECES", 0)
    was_swept_again, split_lack, split = answers()
    assert (was_swept, was_swept_again, lack) == (True, False, split_lack)
    assert len(split) >= 2
    assert [found for found in swept if found in split] == split


def test_a_later_start_is_the_first_day_that_fits():
    pool = full_pool(PARTS, 0.5)
    context = context_of(filled_ledger(pool, PARTS))
    series = mix.daily_series(pool.capacity // 2)
    (moved,) = earliest_fit(context, [series], None)
    days = (shifted(series, day * DAY - DAY / 2) for day in range(1, 400))
    assert moved == next(part for part in days if not context.shortfall(part))


def test_sweeping_counts_in_the_step_cap():
    parts = mix.reservations(200, largest=30)
    ledger = filled_ledger(full_pool(PARTS, 1), parts)
    register = ledger._registers[None]
    ledger.limit(StepBudget(30))
    with pytest.raises(LimitReached):
        register._sweeper.around(to_instant(MONDAY), register._lanes, register.cache)
