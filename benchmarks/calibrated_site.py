"""Does a live pool keep back what a backtest plans, and how much more does it carry?

python -m benchmarks.calibrated_site [--quick] [--traces FOLDER] [--days N] [--tenants N] [--size X]
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import geometric_mean

import numpy as np

from benchmarks.calibration_lock import lock_times
from benchmarks.made_up_usage import made_up
from benchmarks.reporting import report
from benchmarks.traced_sites import TracedSite, as_tenants, middle_days, traced_site, usage_of
from quartermaster.forecast.backtest import Backtest, run_backtest
from quartermaster.forecast.history import History, best_constant
from quartermaster.formats.usage_files import read_usage
from quartermaster.model.agreements.parts import Recurrence
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, to_time
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.probability.points import points_of
from quartermaster.services.delivery.report import delivery_report
from quartermaster.services.onboarding.booking import ProfileTerms, book_history

_SHARED = Path(os.environ.get("QUARTERMASTER_SHARED", Path(__file__).parents[2] / "shared"))
_ASSURANCE, _HISTORY_DAYS, _LEADS = 0.99, 14, (0, 1, 7)


@dataclass(frozen=True)
class LivePlan:
    """What a live pool kept back at each sample that a backtest planned, at the same lead."""

    backtest: Backtest
    kept_back: Floats
    # A pool keeps back no more than its tenants' peaks add up to. A backtest knows no terms.
    booked_peaks: float

    def worst_difference(self, *, up_to_peaks: bool = False) -> float:
        planned = np.minimum(self.backtest.planned, self.booked_peaks if up_to_peaks else np.inf)
        return float((abs(self.kept_back - planned) / np.maximum(planned, 1e-9)).max())

    @property
    def mean_ratio(self) -> float:
        return float(self.kept_back.mean() / self.backtest.planned.mean())

    @property
    def kept(self) -> float:
        return self.backtest.kept_by(self.kept_back)

    @property
    def times_hindsight(self) -> float:
        return float(self.kept_back.mean() / self.backtest.hindsight[0])


@dataclass(frozen=True)
class Carried:
    """What a pool of fixed size admitted, and how it fared."""

    tenants: int
    mean_demand: float
    # By the report, where demand beyond a declaration is best effort and so no shortfall.
    kept: float
    # The share of samples in which all demand fitted, best effort included.
    fitted: float

    def __str__(self) -> str:
        return (
            f"{self.tenants} tenants use {self.mean_demand:.1f}; "
            f"kept {self.kept:.2%}, all demand fitted {self.fitted:.2%}"
        )


def _span(history: History) -> tuple[int, int, int]:
    """Return when the history starts, when the site opens, and when both end."""
    first, last = history.instants[[0, -1]].tolist()
    return first, first + _HISTORY_DAYS * DAY, last - (last - first) % DAY + DAY


def live_plans(history: History, leads: tuple[int, ...] = _LEADS) -> dict[int, LivePlan]:
    """Report each day's usage at its end, and ask what is free `lead` days on."""
    first, opens, end = _span(history)
    # The pool never runs out, so that availability shows all that it keeps back.
    pool = Pool("compute", round(4 * history.peak_booking()), "units", _ASSURANCE)
    kept_back: dict[int, list[Floats]] = {lead: [] for lead in leads}
    with traced_site(pool, opens) as live:
        live.add_tenants(history.names)
        parts = {name: live.profile(usage_of(history, [name]), end) for name in history.names}
        for name, part in parts.items():
            live.book(name, part)
        for live.now in range(opens, end, DAY):
            live.report(history.between(first if live.now == opens else live.now - DAY, live.now))
            for lead, days in kept_back.items():
                start = live.now + lead * DAY
                if len(day := history.between(start, start + DAY).instants):
                    days.append(live.kept_back(day))
    peaks = sum(points_of(part.intervals[0].quantity)[-1][0] for part in parts.values())
    return {
        lead: LivePlan(
            run_backtest(history, _ASSURANCE, _HISTORY_DAYS + lead, lead_days=lead),
            np.concatenate(days),
            peaks,
        )
        for lead, days in kept_back.items()
    }


def _book_themselves(live: TracedSite, past: History, end: int) -> list[str]:
    """After each round the operator reports the history of those admitted, and the rest retry."""
    waiting, admitted = {name: live.profile(usage_of(past, [name]), end) for name in past.names}, []
    while new := [name for name, part in waiting.items() if live.admits(name, part)]:
        admitted += new
        waiting = {name: part for name, part in waiting.items() if name not in new}
        live.report(usage_of(past, new))
    return admitted


def _booked_by_history(live: TracedSite, past: History, end: int) -> list[str]:
    """The operator books each from its history, as `profile --book` does."""
    terms, now = ProfileTerms(end=to_time(end), recurrence=Recurrence.NONE), to_time(live.now)
    return [
        name
        for name in past.names
        if book_history(live.site, live.pool.name, usage_of(past, [name]), terms, now).is_applied
    ]


_WAYS_IN = {"booking themselves": _book_themselves, "booked by history": _booked_by_history}


def carried(
    history: History,
    size: float,
    correlation: float | None,
    admit: Callable[[TracedSite, History, int], list[str]],
) -> Carried:
    """Let tenants apply in turn with the profiles of their history, and then replay the rest.

    The pool has `size` times the capacity that was enough for all of them in that history.
    """
    first, opens, end = _span(history)
    past, future = history.between(first, opens), history.between(opens, end)
    capacity = round(size * best_constant(past.totals(), _ASSURANCE), 1)
    with traced_site(Pool("compute", capacity, "units", _ASSURANCE, correlation), opens) as live:
        live.add_tenants(history.names)
        admitted = admit(live, usage_of(past, Random(1).sample(past.names, len(past.names))), end)
        live.now, served = end, usage_of(future, admitted)
        live.report(served)
        (found,) = delivery_report(live.site, *map(to_time, (opens, end)), None, to_time(end)).pools
    if found.kept is None:
        raise SystemExit("The report measured no time.")
    totals = served.totals()
    return Carried(len(admitted), totals.mean(), found.kept, (totals <= capacity).mean())


def _histories(options: argparse.Namespace) -> Iterator[tuple[str, History]]:
    if options.quick:
        yield "Made up", made_up(4, _HISTORY_DAYS + 8, samples_a_day=24)
        return
    folder = options.traces
    if not (traces := sorted(folder.glob("*.csv*")) + sorted(folder.glob("centres/*.csv*"))):
        raise SystemExit(f"{folder} holds no CSV file; name the folder with --traces.")
    for trace in traces:
        days = middle_days(read_usage([trace]).sampled(), options.days)
        yield trace.name.partition(".")[0], as_tenants(days, options.tenants, _span(days)[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    parser.add_argument("--traces", type=Path, default=_SHARED / "traces", help="a file a trace")
    parser.add_argument("--days", type=int, default=42, help="the most days of each trace")
    parser.add_argument("--tenants", type=int, default=50, help="the most tenants of each trace")
    parser.add_argument("--size", type=float, default=1, help="scales the pool of fixed size")
    options = parser.parse_args()
    figures, plans, gains = {}, [], defaultdict(list)
    for name, history in _histories(options):
        plans.append(live_plans(history))
        for lead, plan in plans[-1].items():
            figures[f"{name}, lead {lead}: live over backtest"] = (
                f"{plan.mean_ratio:.4f}, at worst {plan.worst_difference():.2%} apart "
                f"({plan.worst_difference(up_to_peaks=True):.2%} up to the peaks); "
                f"covered {plan.kept:.2%} on {plan.times_hindsight:.2f} of hindsight"
            )
        fixed = carried(history, options.size, 0.5, _book_themselves)
        figures[f"{name}, {len(history.names)} applicants: correlation 0.5"] = str(fixed)
        everyone = history.between(*_span(history)[1:]).totals().mean()
        gains["if all were admitted"].append(everyone / fixed.mean_demand)
        figures[f"{name}: if all were admitted"] = f"{everyone / fixed.mean_demand:.2f} times"
        for way, admit in _WAYS_IN.items():
            calibrated = carried(history, options.size, None, admit)
            gains[way].append(calibrated.mean_demand / fixed.mean_demand)
            figures[f"{name}: calibrated, {way}"] = f"{calibrated}; {gains[way][-1]:.2f} times"
    worst = max(plan.worst_difference() for each in plans for plan in each.values())
    figures["Live against backtest, at the worst sample"] = f"{worst:.2%} (target: at most 2%)"
    for lead in _LEADS:
        mean = geometric_mean(each[lead].times_hindsight for each in plans)
        figures[f"Kept back at lead {lead} over hindsight, geometric mean"] = f"{mean:.2f}"
    for way, each in gains.items():
        figures[f"Demand carried over that at 0.5, {way}"] = (
            f"{geometric_mean(each):.2f} (target: a geometric mean of at least 1.5)"
        )
    report(figures | (lock_times(4, 15, 2) if options.quick else lock_times(200, 45, 5)))


if __name__ == "__main__":
    main()
