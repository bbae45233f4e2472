"""How many real machines fit a pool when each books a PMF for each hour, and when its peak?

    python examples/bitbrains.py bitbrains-2013-08.csv.gz

The trace is a CSV file, gzipped or not: a `time` column, then the cores that each machine used.
An empty cell is a missing sample. The script starts a server of its own on a scratch site.
"""

import argparse
import csv
import gzip
import math
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from quartermaster.cli.scratch import scratch_site
from quartermaster.client import Client, NoCapacity, Pool

NOTES = """
The PMFs are booked as independent. That is optimistic for the Bitbrains machines: they move
together, so the pool may keep its promise less often than it says.
The Bitbrains data are trace GWA-T-12 (rnd) of the Grid Workloads Archive, provided by Bitbrains
IT Services Inc. and described by Shen, van Beek and Iosup (CCGrid 2015)."""

# For each hour of the day in UTC, how often a machine used each number of cores.
Usage = dict[int, Counter[float]]


def read_trace(path: Path) -> dict[str, Usage]:
    """Return each machine's use, rounded up to 0.1 core. One without any sample is left out."""
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
        rows = filter(any, csv.reader(file))
        first, *names = next(rows, [""])
        if first.strip().lower() != "time" or not names:
            raise ValueError("the first line must be time,MACHINE,MACHINE,...")
        machines: dict[str, Usage] = {name: defaultdict(Counter) for name in names}
        for time, *cells in rows:
            if (moment := datetime.fromisoformat(time.strip())).tzinfo is None:
                raise ValueError(f"the time {time} needs an offset, such as Z")
            hour = moment.astimezone(UTC).hour
            if len(cells) != len(machines):
                raise ValueError(f"the row at {time} needs one cell for each distinct machine")
            for usage, cell in zip(machines.values(), cells, strict=True):
                if cell.strip():
                    usage[hour][round_up(cell)] += 1
    return {name: usage for name, usage in machines.items() if usage}


def round_up(cell: str) -> float:
    if not 0 <= float(cell) < math.inf:
        raise ValueError(f"{cell} is no number of cores")
    return math.ceil(Decimal(cell) * 10) / 10


def peak(usage: Usage) -> dict[timedelta, dict[float, float]]:
    return {timedelta(0): {max(max(counts) for counts in usage.values()): 1}}


def hourly_pmfs(usage: Usage) -> dict[timedelta, dict[float, float]]:
    """Return a PMF for each hour of the day. An hour without samples gets that of the whole day."""
    whole_day = sum(usage.values(), Counter[float]())
    pmfs = {}
    for hour in range(24):
        counts = usage.get(hour, whole_day)
        pmfs[timedelta(hours=hour)] = {cores: n / counts.total() for cores, n in counts.items()}
    return pmfs


def fits(client: Client, pool: str, profile: dict[timedelta, dict[float, float]]) -> bool:
    try:
        client.reserve(pool, intervals=profile, recurrence="DAILY", end="never")
    except NoCapacity:
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("trace", type=Path)
    parser.add_argument("--cores", type=float, default=300, help="the pool's size (300)")
    arguments = parser.parse_args()
    try:
        machines = read_trace(arguments.trace)
    except (OSError, EOFError, ValueError) as error:
        parser.error(f"{arguments.trace}: {error}")
    ways = {"pmfs": ("hour-of-day PMFs", hourly_pmfs), "peaks": ("their peaks", peak)}
    pools = [Pool(name, arguments.cores, "cores", assurance=0.99, correlation=0) for name in ways]
    print(f"Offering {len(machines)} machines in turn to {arguments.cores:g} cores at 0.99.")
    with scratch_site(pools) as site, Client(site.url, site.user, site.password) as client:
        for pool, (label, profile) in ways.items():
            admitted = sum(fits(client, pool, profile(usage)) for usage in machines.values())
            print(f"{admitted} fit when they book {label}.", flush=True)
    print(NOTES)


if __name__ == "__main__":
    main()
