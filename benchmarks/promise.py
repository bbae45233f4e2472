"""Is the promise kept on real demand, on how much capacity, and how quickly is that shown?

python -m benchmarks.promise [--others] [--traces FOLDER]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.made_up_usage import made_up
from benchmarks.reporting import report
from quartermaster.forecast.backtest import run_backtest
from quartermaster.forecast.history import History
from quartermaster.formats.usage_files import read_usage

_SHARED = Path(os.environ.get("QUARTERMASTER_SHARED", Path(__file__).parents[2] / "shared"))
# getrusage counts in bytes on macOS and in KiB elsewhere.
_RSS_IN_A_MIB = 2**20 if sys.platform == "darwin" else 2**10


def _comparison(kept: float, share: float, plain_kept: float, plain_share: float) -> str:
    return f"{kept:.2%} on {share:.3f}; baseline {plain_kept:.2%} on {plain_share:.3f}"


@dataclass(frozen=True)
class Run:
    """What `backtest --json` printed, and what it took."""

    result: dict[str, Any]
    seconds: float
    cpu_seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.mebibytes:.0f} MiB"


def run_command(trace: Path, assurance: float) -> Run:
    command = [sys.executable, "-c", "from quartermaster.cli import main; main()", "backtest"]
    command += [str(trace), "--assurance", str(assurance), "--json"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, status, used = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        sys.exit(f"The backtest of {trace} failed.")
    cpu_seconds = used.ru_utime + used.ru_stime
    return Run(json.loads(printed), seconds, cpu_seconds, used.ru_maxrss / _RSS_IN_A_MIB)


def whole_command(trace: Path, assurance: float) -> str:
    run = run_command(trace, assurance)
    rows = (run.result, run.result["baseline"])
    figures = (row[key] for row in rows for key in ("kept", "share_of_peak"))
    return f"{_comparison(*figures)}; {run}"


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


def in_process(history: History, days: int) -> str:
    result = run_backtest(history, 0.99, days)
    plans = (result.planned, result.baseline)
    return _comparison(
        *(of(plan) for plan in plans for of in (result.kept_by, result.share_of_peak))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, default=_SHARED / "traces", help="a file a month")
    parser.add_argument("--others", action="store_true", help="try altered and made-up histories")
    options = parser.parse_args()
    if not (traces := sorted(options.traces.glob("*.csv*"))):
        parser.error(f"{options.traces} holds no CSV file; name the folder with --traces")
    if options.others:
        figures = {name: in_process(each, days) for name, each, days in other_histories(traces)}
    else:
        label = "{} at {:.1%}: kept, on this of peak".format
        cases = product((0.95, 0.99, 0.999), traces)
        figures = {label(trace.name, a): whole_command(trace, a) for a, trace in cases}
    report(figures)


if __name__ == "__main__":
    main()
