"""Does the calibrated need keep the promise on real demand, and on how much capacity?

python -m benchmarks.calibration [--quick] [--traces FOLDER]
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.reporting import report
from quartermaster.forecast.backtest import BASELINE_MARGIN
from quartermaster.forecast.calibration import forecast_need, need_at
from quartermaster.forecast.calibration.levels import Tuning
from quartermaster.forecast.calibration.need import TUNING
from quartermaster.forecast.history import History, best_constant
from quartermaster.formats.usage_files import read_usage
from quartermaster.model.time.instants import DAY

_SHARED = Path(os.environ.get("QUARTERMASTER_SHARED", Path(__file__).parents[2] / "shared"))
LEADS = (1, 7)
# Tested days start here at every lead. It is also the window of the simple predictors.
FIRST_DAY = 14
STRETCH_DAYS = 30
DEVIATIONS = 3
GRID = [
    replace(TUNING, headroom=headroom, tail=tail, drift=drift)
    for headroom, tail, drift in product((0.04, 0.055, 0.07), (0.25, 0.5, 0.75), (0.02, 0.04))
]

# For each lead, the capacity planned for each sample. NaN where nothing was planned.
Plans = dict[int, np.ndarray]


@dataclass(frozen=True)
class Score:
    kept: float
    # Mean capacity over the best constant capacity in hindsight.
    ratio: float
    broken: bool
    # The share of all runs of 30 tested days that broke, or the whole if there are fewer.
    stretches_broken: float

    def __str__(self) -> str:
        return f"{self.kept:.2%} on {self.ratio:.2f}{' BROKEN' if self.broken else ''}"


@dataclass(frozen=True, eq=False)
class Trace:
    name: str
    history: History

    @cached_property
    def totals(self) -> np.ndarray:
        return self.history.totals()

    @cached_property
    def days(self) -> np.ndarray:
        return (self.history.instants - self.history.instants[0]) // DAY

    def rows(self, first_day: int, end_day: int) -> slice:
        return slice(*self.days.searchsorted([first_day, end_day]))

    def backwards(self) -> "Trace":
        instants, usage = self.history.instants, self.history.usage
        mirrored = instants[0] + instants[-1] - instants[::-1]
        return Trace(self.name, replace(self.history, instants=mirrored, usage=usage[::-1]))

    def replay(self, predict: Callable[[int], Callable | None]) -> Plans:
        """Ask at the start of each day for a predictor, and plan the day at each lead with it."""
        plans = {lead: np.full(len(self.days), np.nan) for lead in LEADS}
        for day in range(FIRST_DAY - max(LEADS), self.days[-1]):
            if predictor := predict(day):
                for lead, plan in plans.items():
                    rows = self.rows(day + lead, day + lead + 1)
                    plan[rows] = predictor(self.history.instants[rows])
        return plans

    def score(self, plan: np.ndarray, assurance: float, first_day: int = FIRST_DAY) -> Score:
        tested = (self.days >= first_day) & ~np.isnan(plan)
        days, demand, plan = self.days[tested] - first_day, self.totals[tested], plan[tested]
        met = demand <= plan * (1 + 1e-9)
        stretch = np.ones(min(STRETCH_DAYS, days[-1] + 1))
        hits, samples = (np.convolve(np.bincount(days, w), stretch, "valid") for w in (met, None))
        return Score(
            kept=met.mean(),
            ratio=plan.mean() / best_constant(demand, assurance),
            broken=met.mean() < assurance,
            stretches_broken=(hits < assurance * samples).mean(),
        )


def calibrated(trace: Trace, assurance: float, tuning: Tuning = TUNING) -> Plans:
    instants = trace.history.instants

    def predict(day: int) -> Callable | None:
        as_of = int(instants[0]) + day * DAY
        forecast = forecast_need(instants, trace.totals, assurance, as_of, tuning=tuning)
        return partial(need_at, forecast) if forecast else None

    return trace.replay(predict)


def simple_predictors(trace: Trace, assurance: float) -> dict[str, Plans]:
    """Plan by the baseline and by Borg's predictors (Bashir et al., EuroSys 2021)."""
    usage = np.nan_to_num(trace.history.usage)

    def trailing(statistic: Callable[[slice], float]) -> Plans:
        def predict(day: int) -> Callable | None:
            rows = trace.rows(day - FIRST_DAY, day)
            if rows.start == rows.stop:
                return None
            level = statistic(rows)
            return lambda _instants: level

        return trace.replay(predict)

    totals = trace.totals
    quantile = trailing(lambda rows: best_constant(totals[rows], assurance))
    percentiles = trailing(lambda rows: np.quantile(usage[rows], assurance, axis=0).sum())
    deviations = trailing(lambda rows: totals[rows].mean() + DEVIATIONS * totals[rows].std())
    return {
        "trailing quantile": quantile,
        "trailing quantile + 5%": {lead: BASELINE_MARGIN * quantile[lead] for lead in LEADS},
        "sum of percentiles": percentiles,
        f"mean + {DEVIATIONS} deviations": deviations,
        "the larger": {lead: np.maximum(percentiles[lead], deviations[lead]) for lead in LEADS},
    }


def summary(scores: list[Score]) -> str:
    kept = sum(not score.broken for score in scores)
    ratio = geometric_mean(score.ratio for score in scores)
    stretches = np.mean([score.stretches_broken for score in scores])
    return f"{kept} of {len(scores)} on {ratio:.3f}; {stretches:.1%} of stretches broke"


def table(title: str, traces: list[Trace], scores: list[Score]) -> Iterator[tuple[str, str]]:
    yield title, summary(scores)
    for trace, score in zip(traces, scores, strict=True):
        yield f"  {title}, {trace.name}", f"{score}; {score.stretches_broken:.1%} of stretches"


def compared(traces: list[Trace], assurance: float) -> Iterator[tuple[str, str]]:
    plans = [
        {"calibrated": calibrated(trace, assurance), **simple_predictors(trace, assurance)}
        for trace in traces
    ]
    for lead, method in product(LEADS, plans[0]):
        title = f"{assurance:.1%}, lead {lead}, {method}"
        pairs = [(trace, each[method][lead]) for trace, each in zip(traces, plans, strict=True)]
        scores = [trace.score(plan, assurance) for trace, plan in pairs]
        if method == "calibrated":
            yield from table(title, traces, scores)
            later = [trace.score(plan, assurance, FIRST_DAY + lead) for trace, plan in pairs]
            yield f"{title}, from day {FIRST_DAY + lead}", summary(later)
        else:
            yield title, summary(scores)


def scores_by_lead(trace: Trace, tuning: Tuning = TUNING) -> list[Score]:
    return [trace.score(plan, 0.99) for plan in calibrated(trace, 0.99, tuning).values()]


def left_out(results: list[list[list[Score]]], trace: int) -> int:
    """Choose the tuning that breaks least, then costs least, on all traces but one."""

    def cost(tuning: int) -> tuple[int, float]:
        others = [s for n, each in enumerate(results[tuning]) if n != trace for s in each]
        return sum(s.broken for s in others), geometric_mean(s.ratio for s in others)

    return min(range(len(results)), key=cost)


def unseen(traces: list[Trace], grid: list[Tuning]) -> Iterator[tuple[str, str]]:
    results = [[scores_by_lead(trace, tuning) for trace in traces] for tuning in grid]
    chosen = [left_out(results, n) for n in range(len(traces))]
    backwards = [scores_by_lead(trace.backwards()) for trace in traces]
    for column, lead in enumerate(LEADS):
        scores = [results[tuning][n][column] for n, tuning in enumerate(chosen)]
        yield from table(f"99.0%, lead {lead}, left out", traces, scores)
        yield from table(f"99.0%, lead {lead}, backwards", traces, [s[column] for s in backwards])
    for trace, tuning in zip(traces, chosen, strict=True):
        yield f"Chosen without {trace.name}", str(grid[tuning])


def measure(traces: list[Trace], quick: bool) -> dict[str, str]:
    figures = {}
    for assurance in (0.99,) if quick else (0.99, 0.95, 0.999):
        figures.update(compared(traces, assurance))
    figures.update(unseen(traces, [GRID[0], TUNING] if quick else GRID))
    longest = max(traces, key=lambda trace: trace.days[-1])
    began = time.process_time()
    calibrated(longest, 0.99)
    each = (time.process_time() - began) / (longest.days[-1] - FIRST_DAY + max(LEADS))
    return figures | {f"A forecast on {longest.name}": f"{1000 * each:.1f} ms of CPU"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    parser.add_argument("--traces", type=Path, default=_SHARED / "traces", help="a file a trace")
    options = parser.parse_args()
    folder = options.traces
    files = sorted(folder.glob("*.csv*")) + sorted(folder.glob("centres/*.csv*"))
    if len(files) < 2:
        parser.error(f"{folder} holds fewer than two CSV files; name the folder with --traces")
    traces = [Trace(file.name.split(".")[0], read_usage([file]).sampled()) for file in files]
    if short := [trace.name for trace in traces if trace.days[-1] < FIRST_DAY + max(LEADS)]:
        parser.error(f"{', '.join(short)}: more than {FIRST_DAY + max(LEADS)} days are needed")
    report(measure(traces, options.quick))


if __name__ == "__main__":
    main()
