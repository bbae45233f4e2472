"""Close bounds are never below the convolved need, and hardly above it."""

from random import Random

import numpy as np
import pytest

from quartermaster.model.agreements.quantities import Constant, LogNormal, Pmf
from quartermaster.model.errors import LimitReached
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import to_instant
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.step_budget import StepBudget
from quartermaster.planner.timeline.demands import Rival
from quartermaster.planner.timeline.sampling import close_needs
from quartermaster.planner.timeline.views import Candidate, View
from tests.support.parts import HOUR, MONDAY, daily, once


def skewed(random, most, unit=1):
    values = sorted(random.sample(range(most), 3))
    probs = random.sample([0.9, 0.09, 0.01], 3) if random.random() < 0.5 else [0.5, 0.25, 0.25]
    return Pmf(tuple((value * unit, prob) for value, prob in zip(values, probs, strict=True)))


def ledger_of(quantities, capacity, assurance=0.99, correlation=0, ties=0):
    random = Random(len(quantities))
    ledger = Ledger(Pool("compute", capacity, "nodes", assurance, correlation))
    for id, quantity in enumerate(quantities):
        hours = random.choice([(0, 12), (6, 18), (9, 23), (0, 23)])
        group = random.choice(["a", "b"]) if random.random() < ties else None
        rival = Rival("slot", f"hold {id % 2}") if not group and random.random() < ties else None
        ledger.add(id, random.choice([once, daily])(quantity, *hours, group=group), "alice", rival)
    return ledger


def excesses(ledger):
    """Return how far the close bound is above the convolved need in each stretch, in units."""
    register = ledger._registers[None]
    nothing, cache = register.zero_demand(MONDAY), register.cache
    found = []
    for hour in (0, 6, 9, 12, 18):
        span = to_instant(MONDAY + hour * HOUR), to_instant(MONDAY + (hour + 1) * HOUR)
        view = View(register._lanes, Candidate(nothing, cache, throughout=True), cache, span)
        row = view.unrolled().rows[0]
        found.append((span[0], row, view.total(span[0], row).needed(cache.scale)))
    instants, rows, exact = map(np.array, zip(*found, strict=True))
    close = close_needs(register._lanes, nothing, cache, instants, rows)
    cache.close.clear()
    assert close_needs(register._lanes, nothing, cache, instants[2:3], rows[2:3]) == close[2]
    return (close - exact) / float(cache.scale.ticks_per_unit)


@pytest.mark.parametrize("seed", range(40))
def test_a_close_bound_is_never_below_the_need(seed):
    random = Random(seed)
    count, unit = random.choice([1, 3, 10, 40]), random.choice([1, 0.25])
    most = random.choice([4, 30, 1000])
    quantities = [skewed(random, most, unit) for _ in range(count)] + [Constant(0.5)]
    assurance = random.choice([0.5, 0.9, 0.99, 0.9999, 1])
    correlation, ties = random.choice([0, 0, 0.005, 0.1, 0.5]), random.choice([0, 0.3])
    assert excesses(ledger_of(quantities, count * most, assurance, correlation, ties)).min() >= 0


@pytest.mark.parametrize("ties", [0, 0.1])
def test_among_hundreds_it_is_within_a_thousandth_of_the_capacity(ties):
    random = Random(1)
    quantities = [skewed(random, 150) for _ in range(500)]
    found = excesses(ledger_of(quantities, 45_000, ties=ties))
    assert 0 <= found.min() <= found.max() <= 45


def test_waves_that_come_back_on_a_coarse_lattice_are_not_taken_for_faded():
    found = excesses(ledger_of([Pmf(((0, 0.5), (100.5, 0.5)))] * 400, 30_000))
    assert 0 <= found.min() <= found.max() <= 110


@pytest.mark.parametrize("assurance", [0.5, 0.99, 0.999999])
def test_it_is_exact_for_whole_units_in_a_narrow_range(assurance):
    random = Random(2)
    quantities = [skewed(random, 12) for _ in range(80)]
    assert not excesses(ledger_of(quantities, 1000, assurance)).any()


def test_named_distributions_at_the_default_correlation_are_within_a_step_of_their_own():
    quantities = [LogNormal(40 + nth, 15) for nth in range(8)]
    found = excesses(ledger_of(quantities, 1000, correlation=0.5))
    assert 0 <= found.min() <= found.max() <= 3


def test_convolving_counts_in_the_step_cap_and_leaves_the_ledger_sound():
    random = Random(3)
    quantities = [skewed(random, 4000) for _ in range(200)]
    ledger, fresh = ledger_of(quantities, 400_000), ledger_of(quantities, 400_000)
    day = MONDAY, MONDAY + 24 * HOUR
    ledger.totals(*map(to_instant, day), exact=False)
    ledger.limit(StepBudget(20))
    with pytest.raises(LimitReached):
        ledger.vacancies(*day)
    ledger.limit(StepBudget())
    assert ledger.vacancies(*day) == fresh.vacancies(*day)


@pytest.mark.parametrize(("correlation", "ties"), [(0, 0), (0, 0.1), (0.02, 0)])
def test_all_that_close_bounds_show_as_free_can_be_booked_and_little_more(correlation, ties):
    random = Random(4)
    quantities = [skewed(random, 1000, 0.5) for _ in range(250)]
    ledger = ledger_of(quantities, 100_000, correlation=correlation, ties=ties)
    for id in range(12):
        ledger.add(1000 + id, once(skewed(random, 1000), id, id + 1), "bob")
    vacancies = ledger.vacancies(MONDAY, MONDAY + 23 * HOUR)
    assert len(vacancies) > 12
    for vacancy in vacancies[::3]:
        hours = (vacancy.start - MONDAY) / HOUR, (vacancy.end - MONDAY) / HOUR
        assert ledger.shortfall(once(vacancy.free, *hours), "carol") is None
        assert ledger.shortfall(once(vacancy.free + 300, *hours), "carol")
