"""The command line and the output that the benchmarks share."""

import os
import platform
from argparse import ArgumentParser


def is_quick_run(description: str | None) -> bool:
    """Parse a command line whose only flag is --quick."""
    parser = ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    return parser.parse_args().quick


def report(figures: dict[str, str]) -> None:
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"load average {os.getloadavg()[0]:.1f}, Python {platform.python_version()}"
    )
    for name, figure in figures.items():
        print(f"{name:<63} {figure}")
