"""How long does a year's backtest of 200 tenants take, and in how much memory?

python -m benchmarks.long_history [--quick]
"""

import csv
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.made_up_usage import made_up
from benchmarks.reporting import is_quick_run, report
from quartermaster.model.time.instants import to_time
from quartermaster.model.time.text import format_time

# getrusage counts in bytes on macOS and in KiB elsewhere.
_RSS_IN_A_MIB = 2**20 if sys.platform == "darwin" else 2**10


@dataclass(frozen=True)
class Run:
    """What `backtest --json` printed, and what it took."""

    result: dict[str, Any]
    seconds: float
    cpu_seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.mebibytes:.0f} MiB"


def run_command(path: Path) -> Run:
    command = [sys.executable, "-c", "from quartermaster.cli import main; main()", "backtest"]
    began = time.perf_counter()
    with subprocess.Popen([*command, str(path), "--json"], stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, status, used = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        sys.exit("The backtest failed.")
    cpu_seconds = used.ru_utime + used.ru_stime
    return Run(json.loads(printed), seconds, cpu_seconds, used.ru_maxrss / _RSS_IN_A_MIB)


def write_history(path: Path, tenants: int, days: int) -> None:
    """Write five-minute samples as wide CSV. One cell in a thousand is empty, as in real files."""
    history = made_up(tenants, days, office_hours=2, weekend=0.6, growth=0.03, shared_noise=0.2)
    history.usage[np.random.default_rng(1).random(history.usage.shape) < 0.001] = np.nan
    cells = ",%.3f" * tenants + "\n"
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(["time", *history.names]) + "\n")
        for instant, row in zip(history.instants.tolist(), history.usage, strict=True):
            amounts = (cells % tuple(row.tolist())).replace("nan", "")
            file.write(format_time(to_time(instant)) + amounts)


def seconds_to_split(path: Path) -> float:
    """Time what any reader must do, as a measure of the machine: split the file into cells."""
    began = time.process_time()
    with path.open(encoding="utf-8", newline="") as file:
        for _ in csv.reader(file):
            pass
    return time.process_time() - began


def measure(tenants: int, days: int) -> dict[str, str]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "usage.csv")
        # A command's peak memory starts from its parent's, so this process must stay small.
        with ProcessPoolExecutor(1, get_context("spawn")) as writer:
            writer.submit(write_history, path, tenants, days).result()
        run = run_command(path)
        size, splitting = path.stat().st_size / 2**20, seconds_to_split(path)
    result = run.result
    return {
        "History": f"{tenants} tenants, {days} days, {size:.0f} MiB of CSV",
        "Days tested, and calibrated": f"{result['days']}, {result['calibrated_days']}",
        "Kept, on this of the best constant": (
            f"{result['kept']:.2%} on {result['times_hindsight']:.2f}"
        ),
        "The whole command": str(run),
        "Its CPU time over that of splitting the file": f"{run.cpu_seconds / splitting:.1f}",
    }


def main() -> None:
    report(measure(3, 16) if is_quick_run(__doc__) else measure(200, 365))


if __name__ == "__main__":
    main()
