"""Runs every stack and writes the matrix in docs/interop.md: python -m interop.matrix"""

import json
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from interop.scenarios import SCENARIOS, STACKS, ToolsAbsent, run_stack
from quartermaster.services.accounts.management import add_account
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD, POOLS, Clock

PAGE = Path(__file__).parents[1] / "docs" / "interop.md"
BEGIN, END = "<!-- matrix -->", "<!-- end of matrix -->"
VERSION_COMMANDS = {
    "axis": ["dpkg-query", "--show", "libaxis-java"],
    "gsoap": ["soapcpp2", "-V"],
    "jaxws": ["wsimport", "-version"],
    "php": ["php", "--version"],
    "wcf": ["mono", "--version"],
    "wss4j": ["dpkg-query", "--showformat=${Version}", "--show", "libwss4j-java"],
}


def version_of(stack, workdir):
    if stack.name == "node-soap":
        return json.loads((workdir / "node_modules/soap/package.json").read_text())["version"]
    if command := VERSION_COMMANDS.get(stack.name):
        printed = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
        return re.search(r"\d+(\.\d+)+", printed)[0]
    return version(stack.name)


def measure(stack):
    with TemporaryDirectory() as data, TemporaryDirectory() as workdir:
        with Site.open(sqlite_url(Path(data))) as site:
            apply_pools(site, POOLS, Clock().now)
            add_account(site, "alice", PASSWORD)
            outcome = run_stack(stack, site, workdir)
        if not outcome.passed:
            return "unknown", outcome
        return version_of(stack, Path(workdir)), outcome


def main():
    rows = [("Stack", "Version", *SCENARIOS), ("---",) * (2 + len(SCENARIOS))]
    failures = []
    for stack in STACKS:
        try:
            number, outcome = measure(stack)
        except ToolsAbsent as reason:
            sys.exit(f"{reason}\n{PAGE.name} is unchanged, since the matrix needs every stack.")
        cells = ["pass" if name in outcome.passed else "FAIL" for name in SCENARIOS]
        rows.append((f"[{stack.name}](../interop/stacks/{stack.name})", number, *cells))
        print(stack.name, number, *cells, flush=True)
        if outcome.exit_status or outcome.passed != SCENARIOS:
            failures.append(f"{stack.name} failed:\n{outcome.output}")
    before, rest = PAGE.read_text(encoding="utf-8").split(BEGIN)
    _, after = rest.split(END)
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    PAGE.write_text(f"{before}{BEGIN}\n\n{table}\n{END}{after}", encoding="utf-8")
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
