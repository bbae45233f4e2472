"""What an admission costs as a pool fills, and what the planner's shortcuts cost in admissions."""

from dataclasses import replace
from itertools import count
from random import Random
from statistics import median
from time import process_time

import numpy as np

from benchmarks import profiles
from benchmarks.reporting import is_quick_run, report
from quartermaster.model.agreements.parts import Part
from quartermaster.model.pools import Pool
from quartermaster.planner.ledger import Ledger
from tests.reference import planner as reference
from tests.support.parts import DAY, MONDAY, once

_IDS = count()


def ledger_of(parts: list[Part], capacity: float, correlation: float) -> Ledger:
    ledger = Ledger(Pool("compute", capacity, "nodes", 0.99, correlation))
    for part in parts:
        ledger.add(next(_IDS), part, "alice")
    return ledger


def least_capacity(parts: list[Part], correlation: float) -> float:
    """Find the capacity needed, in a pool near that size: the size sets the bounds' slopes."""
    roomy = 2.5 * len(parts) if correlation == 0 else 12 * len(parts)
    return 1.001 * ledger_of(parts, roomy, correlation).most_needed(MONDAY)


def admission_seconds(ledger: Ledger, part: Part) -> float:
    began = process_time()
    if ledger.shortfall(part, "alice"):
        raise SystemExit("An offer that was meant to fit was refused.")
    ledger.add(next(_IDS), part, "alice")
    return process_time() - began


def convolving_seconds(parts: list[Part], hours: int) -> float:
    """Time a textbook convolution with negligible tails cut, scaled to all 168 hours."""
    began = process_time()
    for hour in range(hours):
        total = np.ones(1)
        for nth, part in enumerate(parts):
            values, probs = zip(*part.intervals[hour].quantity.points, strict=True)
            total = np.convolve(total, np.bincount(values, probs))
            if nth % 64 == 0:
                total = total[slice(*np.flatnonzero(total > 1e-18)[[0, -1]] + [0, 1])]
    return (process_time() - began) * 168 / hours


def scaling(few: int, many: int, timed: int) -> dict[str, str]:
    weeks = profiles.Weeks(1)
    parts = [weeks() for _ in range(many + timed)]
    baseline = convolving_seconds(parts[:many], hours=4)
    figures = {f"Convolving {many} weekly profiles again": f"{baseline:.1f} s"}
    for correlation in (0.5, 0):
        # Each pool is just large enough for all its profiles, the timed ones included.
        lives = [parts[:size] + parts[many:] for size in (few, many)]
        needs = [least_capacity(live, correlation) for live in lives]
        for name, headroom in (("half full", 2), ("full", 1)):
            ledgers = [
                ledger_of(live[:-timed], headroom * need, correlation)
                for live, need in zip(lives, needs, strict=True)
            ]
            seconds = [
                [admission_seconds(ledger, part) for ledger in ledgers] for part in parts[many:]
            ]
            small, large = map(median, zip(*seconds, strict=True))
            figures[f"Correlation {correlation}, {name}: among {few}, among {many}"] = (
                f"{small * 1e3:.1f} ms, {large * 1e3:.1f} ms ({large / small:.2f} times; "
                f"{baseline / large:,.0f} times faster; slowest {max(s[1] for s in seconds):.1f} s)"
            )
    return figures


def against_exact(offers: int) -> dict[str, str]:
    figures = {}
    for correlation in (0, 0.1, 0.5):
        random, pool = Random(2), Pool("compute", 36, "nodes", 0.99, correlation)
        ledger, booked, exact, wrong = Ledger(pool), [], 0, 0
        for _ in range(offers):
            booking = reference.Booking(profiles.mixed(random))
            fits = reference.fits(pool, booked, booking, MONDAY + 5 * DAY)
            exact += fits
            if not ledger.shortfall(booking.part, booking.tenant):
                ledger.add(next(_IDS), booking.part, booking.tenant)
                booked.append(booking)
                wrong += not fits
        figures[f"Mixed load of {offers} offers, correlation {correlation}"] = (
            f"admitted {len(booked)}, exact planner {exact}, wrongly admitted {wrong}"
        )
    return figures


def awkward_mix(offers: int, years: int) -> dict[str, str]:
    random, pool = Random(3), Pool("compute", 40, "nodes", 0.99, 0)
    ledger, booked, seconds, unsure = Ledger(pool), [], [], 0
    for _ in range(offers):
        part, began = profiles.awkward(random), process_time()
        shortfall = ledger.shortfall(part, "alice")
        seconds.append(process_time() - began)
        if shortfall is None:
            ledger.add(next(_IDS), part, "alice")
            booked.append(reference.Booking(part))
        unsure += bool(shortfall and not shortfall.exact)
    # The reference judges the instants of one part, so it is given one that is always there.
    watcher = reference.Booking(once(1e-9, 0, None))
    sound = reference.fits(
        replace(pool, capacity=pool.capacity + 1e-9), booked, watcher, MONDAY + years * 365 * DAY
    )
    return {
        f"Awkward mix of {offers} offers": f"admitted {len(booked)}, refused by a bound {unsure}",
        "Time for such an offer": f"median {median(seconds):.3f} s, slowest {max(seconds):.3f} s",
        f"Assurance kept over {years} years, by the exact planner": "yes" if sound else "NO",
    }


def main() -> None:
    if is_quick_run(__doc__):
        report(scaling(5, 40, 3) | against_exact(12) | awkward_mix(8, 1))
    else:
        report(scaling(100, 10_000, 21) | against_exact(80) | awkward_mix(60, 5))


if __name__ == "__main__":
    main()
