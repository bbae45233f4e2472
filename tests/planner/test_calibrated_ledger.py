"""A calibrated ledger against the reference planner, hour by hour."""

from dataclasses import replace
from random import Random
from zoneinfo import ZoneInfo

import pytest

from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.calibration import LeadStep, NeedForecast, Shortage
from quartermaster.model.pools import Dimension, Pool
from quartermaster.model.time.deviations import Spike
from quartermaster.model.time.instants import to_instant
from quartermaster.planner import ledger as ledger_module
from quartermaster.planner.ledger import Ledger
from tests.reference import planner as reference
from tests.reference.demand import distribution
from tests.reference.deviations import merged
from tests.reference.planner import Booking
from tests.support.parts import DAY, HOUR, MONDAY, daily, once

# The last week of March has Berlin's clock change.
START = MONDAY + 53 * DAY
TIMES = [START + hour * HOUR for hour in range(97)]
NODES = Pool("compute", 22, "nodes")
BURSTY = Pmf(((1, 0.9), (8, 0.1)))


def flat(*needs):
    """One need for each day from MONDAY; the last lasts."""
    steps = tuple(LeadStep(day * DAY, (need,) * 168) for day, need in enumerate(needs))
    return NeedForecast(MONDAY, "UTC", steps, 30 * DAY, 0)


def draw_forecast(random):
    hourly = [random.randint(0, 24) for _ in range(168)]
    steps = tuple(LeadStep(n * 30 * HOUR, tuple(h + 2 * n for h in hourly)) for n in range(3))
    return NeedForecast(START, random.choice(["UTC", "Europe/Berlin"]), steps, 30 * DAY, 0)


def draw_part(random):
    floor, hour = random.randint(0, 2), random.randrange(18)
    chance = random.choice([0.005, 0.05, 0.3])
    bursty = Pmf(((floor, 1 - chance), (floor + random.randint(1, 9), chance)))
    amount, group = random.choice([floor + 1, bursty, bursty]), random.choice([None, None, "web"])
    start = START + random.randrange(48) * HOUR
    part = random.choice([once(amount), daily(amount, hour, hour + random.randint(1, 5))])
    return replace(part, start=start, end=start + random.randint(25, 48) * HOUR, group=group)


def levels(part):
    """The least and the most that the part can demand at each of the times."""
    changes, found = list(merged([part], TIMES[-1])), []
    for time in TIMES[:-1]:
        held = [mix[0][1] for instant, mix in changes if instant <= time]
        values = [v for q in (held[-1] if held else ()) for v, _ in distribution(q, NODES)] or [0]
        found.append((min(values), max(values)))
    return found


def reference_needs(pool, parts, members, forecast):
    declared = [Booking(part) for id, part in parts.items() if id not in members]
    limits, needs = [levels(parts[id]) for id in members], []
    for nth, time in enumerate(TIMES[:-1]):
        step = [s for s in forecast.steps if forecast.as_of + s.lead <= time][-1]
        wall = time.astimezone(ZoneInfo(forecast.time_zone))
        floor, peak = (sum(each[nth][side] for each in limits) for side in (0, 1))
        together = max(floor, min(step.hourly[24 * wall.weekday() + wall.hour], peak))
        needs.append(together + pool.capacity - float(reference.room_at(pool, declared, time)))
    return needs


@pytest.mark.parametrize("seed", range(10))
def test_members_count_together_at_the_forecast_and_all_others_as_declared(seed, monkeypatch):
    monkeypatch.setattr(ledger_module, "_POINTS_IN_MEMORY", 0)
    random = Random(seed)
    pool = Pool("compute", 22, "nodes", 0.99, random.choice([None, None, 0, 0.05]))
    ledger, parts, verdicts = Ledger(pool), {}, set()
    for round in range(3):
        for id in range(4 * round, 4 * round + 4):
            parts[id] = draw_part(random)
            ledger.add(id, parts[id], "alice")
        members, forecast = set(random.sample(list(parts), 3 + round)), draw_forecast(random)
        ledger.calibrate(forecast, members)
        if round == 1:
            ledger = Ledger.restored(pool, ledger.snapshot())
            ledger.source = lambda ids: [(id, (parts[id], "alice", None)) for id in ids]
            ledger.calibrate(forecast, members)
        with ledger.trial():
            ledger.calibrate(draw_forecast(random), parts)
            ledger.overload(START)
        ledger.remove(gone := random.choice(list(parts)))
        del parts[gone]
        members.discard(gone)

        needs = reference_needs(pool, parts, members, forecast)
        buckets = ledger.outlook(TIMES, ())
        assert [bucket.needed for bucket in buckets] == pytest.approx(needs)
        peaks = [
            sum(peak for _, peak in at) for at in zip(*map(levels, parts.values()), strict=True)
        ]
        assert [bucket.peaks for bucket in buckets] == peaks
        vacancies = ledger.vacancies(TIMES[0], TIMES[-1])
        free = [v.free for v in vacancies for _ in range((v.end - v.start) // HOUR)]
        assert free == [max(22 - need, 0) for need in needs]
        short = [time for time, need in zip(TIMES, needs, strict=False) if need > 22]
        worst = short and Shortage(short[0], max(needs) - 22, TIMES[needs.index(max(needs))])
        assert ledger.shortage(START) == (worst or None)

        for offered in (draw_part(random), replace(once(21), start=START, end=TIMES[-1])):
            after = reference_needs(pool, {**parts, -1: offered}, members, forecast)
            judged = [need for need, (_, peak) in zip(after, levels(offered), strict=True) if peak]
            shortfall = ledger.shortfall(offered, "alice")
            assert (shortfall.short_by if shortfall else 0) == max(max(judged) - 22, 0)
            verdicts.add(shortfall is None)
    assert False in verdicts


def calibrated(forecast, *parts, capacity=10, **pool):
    ledger = Ledger(Pool("compute", capacity, "nodes", **pool))
    for id, part in enumerate(parts):
        ledger.add(id, part, "alice")
    ledger.calibrate(forecast, range(len(parts)))
    return ledger


def test_the_last_step_holds_for_ever():
    weekly = LeadStep(400 * DAY, (4,) * 167 + (9,))
    forecast = replace(flat(4), time_zone="Europe/Berlin", steps=(*flat(4).steps, weekly))
    ledger = calibrated(forecast, once(BURSTY, 0, None), once(BURSTY, 0, None))
    assert ledger.shortfall(once(6, 0, 400 * 24), "bob") is None
    assert ledger.shortfall(once(1, 0, None), "bob") is None
    assert ledger.shortfall(once(6, 24 * 9000, None), "bob").short_by == 5


def test_spikes_and_other_dimensions_count_as_declared():
    spike = Spike(MONDAY + 10 * HOUR, MONDAY + 11 * HOUR, Constant(5))
    part = once(BURSTY, spikes=(spike,), each={"memory": Constant(1)})
    ledger = calibrated(flat(3), part, dimensions={"memory": Dimension(20, "GiB")})
    span = to_instant(part.start), to_instant(part.end)
    assert ledger.totals(*span).needs.tolist() == [3, 8, 3]
    assert ledger.totals(*span).floors.tolist() == [1, 6, 1]
    assert ledger.totals(*span, "memory").needs.tolist() == [8, 13, 8]


def test_the_share_that_fits_leaves_out_what_floors_alone_overload():
    ledger = calibrated(flat(8, 14), once(BURSTY, 0, 48), once(BURSTY, 0, 48))
    ledger.add(7, once(30, 60, 70), "")
    assert ledger.shortage(MONDAY) == Shortage(MONDAY + DAY, 4, MONDAY + DAY)
    assert ledger.share_that_fits(MONDAY) == pytest.approx(8 / 12)
    assert ledger.share_that_fits(MONDAY + 2 * DAY) == 1
