"""The CPU time of a tenant's commands against a real server, start-up included.

Set QUARTERMASTER_BASELINE to another checkout to measure its commands in turns with these.
"""

import os
import resource
import subprocess
import sys
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.reporting import is_quick_run, report
from benchmarks.sites import new_site
from quartermaster.model.pools import Pool
from tests.support import PASSWORD
from tests.support.processes import running_server

_WHEN = "--start 2040-01-02T09:00Z --end 2040-01-02T17:00Z"
_COMMANDS = (
    f"reserve --pool compute --quantity 1 {_WHEN} --id {{id}}",
    "list",
    "pools",
    "show {id}",
    f"quote --pool compute --quantity 1 {_WHEN}",
    "cancel {id}",
    "--help",
)


def _cpu_seconds(line: str, checkout: Path, environment: dict[str, str]) -> float:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, command = spent(), [sys.executable, "-m", "quartermaster", *line.split()]
    subprocess.run(command, cwd=checkout, env=environment, check=True, stdout=subprocess.DEVNULL)
    return spent() - before


def main() -> None:
    turns, ids = 1 if is_quick_run(__doc__) else 3, count()
    checkouts = [Path(__file__).parents[1]]
    if baseline := os.environ.get("QUARTERMASTER_BASELINE"):
        checkouts.append(Path(baseline))
    seconds: dict[str, list[list[float]]] = {line: [[] for _ in checkouts] for line in _COMMANDS}
    with (
        new_site(Pool("compute", 1000, "cores")) as (_, folder),
        running_server(folder, stderr=subprocess.DEVNULL) as server,
        TemporaryDirectory() as bytecode,
    ):
        login = {"URL": server.url, "USER": "alice", "PASSWORD": PASSWORD}
        environment = {f"QUARTERMASTER_{name}": value for name, value in login.items()}
        environment["PYTHONPYCACHEPREFIX"] = os.environ.get("PYTHONPYCACHEPREFIX", bytecode)
        # The first turn compiles the modules, as installing does.
        for _ in range(1 + turns):
            for nth, checkout in enumerate(checkouts):
                id = f"job{next(ids)}"
                for line, times in seconds.items():
                    times[nth].append(_cpu_seconds(line.format(id=id), checkout, environment))
    figures = {}
    for line, times in seconds.items():
        own, *others = (median(each[1:]) for each in times)
        ratios = "".join(f", {own / other:.2f} of the baseline's {other:.2f} s" for other in others)
        figures[line.split()[0]] = f"{own:.2f} s{ratios}"
    report(figures)


if __name__ == "__main__":
    main()
