"""Kill servers and restart their database under load, then check the logs."""

import subprocess
import sys
import time
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.reporting import report
from tests.faults import reader
from tests.faults.running import run


def _listed(counts):
    return ", ".join(f"{number} {name}" for name, number in sorted(counts.items()))


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=100, help="of a server, with kill -9")
    parser.add_argument("--restarts", type=int, default=100, help="of PostgreSQL")
    given = parser.parse_args()
    folder, began = Path(mkdtemp(prefix="qm-faults-")), time.monotonic()
    print(f"Logs go to {folder}", flush=True)
    faults = run(folder, given.seed, given.kills, given.restarts, answers_between=40)
    _, lines, final = reader.load(folder)
    report(
        {
            "Seconds": f"{time.monotonic() - began:.0f}",
            "Faults": _listed(faults),
            "Acknowledged": _listed(Counter(n["action"] for n in lines if n["outcome"] == "ok")),
            "Refused for lack of room": sum(line["outcome"] != "ok" for line in lines),
            "Of all these, sent again after": _listed(
                Counter(why for line in lines for why in set(line["tries"]))
            ),
            "Agreements at the end": _listed(Counter(a["state"] for a in final["agreements"])),
        }
    )
    sys.stdout.flush()
    # In a process of its own, which has none of the product loaded.
    return subprocess.run([sys.executable, "-m", reader.__name__, folder], check=False).returncode


sys.exit(main())
