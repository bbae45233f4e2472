"""Is the promise kept on altered and made-up histories, and on how much capacity?

python -m benchmarks.promise [--traces FOLDER]
"""

import argparse
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.made_up_usage import made_up
from benchmarks.reporting import report
from quartermaster.forecast.backtest import run_backtest
from quartermaster.forecast.history import History
from quartermaster.formats.usage_files import read_usage

_SHARED = Path(os.environ.get("QUARTERMASTER_SHARED", Path(__file__).parents[2] / "shared"))


def other_histories(traces: list[Path]) -> Iterator[tuple[str, History, int]]:
    """Yield altered and made-up histories, each with a name and its days of history."""
    random = np.random.default_rng(1)
    for trace in traces:
        month = read_usage([trace])
        instants = month.instants[0] + month.instants[-1] - month.instants[::-1]
        backwards = replace(month, instants=instants, usage=month.usage[::-1])
        yield f"{trace.name} backwards", backwards, 14
        for days in (7, 21):
            yield f"{trace.name}, {days} days of history", month, days
        for count in (100, 100, 10):
            chosen = random.permutation(len(month.names))[:count]
            names = tuple(month.names[column] for column in chosen)
            some = replace(month, names=names, usage=month.usage[:, chosen])
            yield f"{trace.name}, {count} machines from {names[0]}", some, 14
    yield "The traces joined", read_usage(traces), 14
    yield "Made up: 100 independent", made_up(100), 14
    yield "Made up: 100 that move together", made_up(100, shared_noise=0.3), 14
    yield "Made up: 100 in office hours", made_up(100, office_hours=3, weekend=0.4), 14
    yield "Made up: 100 that grow 50% a month", made_up(100, growth=0.5), 14
    yield "Made up: 3 machines", made_up(3), 14
    yield "Made up: 1 machine", made_up(1), 14


def compared(history: History, days: int) -> str:
    result = run_backtest(history, 0.99, days, lead_days=1)
    return "; baseline ".join(
        f"{result.kept_by(plan):.2%} on {result.times_hindsight(plan):.2f}"
        for plan in (result.planned, result.baseline)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, default=_SHARED / "traces", help="a file a month")
    options = parser.parse_args()
    if not (traces := sorted(options.traces.glob("*.csv*"))):
        parser.error(f"{options.traces} holds no CSV file; name the folder with --traces")
    report({name: compared(each, days) for name, each, days in other_histories(traces)})


if __name__ == "__main__":
    main()
