"""What every benchmark prints."""

import os
import platform


def report(figures: dict[str, str]) -> None:
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"load average {os.getloadavg()[0]:.1f}, Python {platform.python_version()}"
    )
    for name, figure in figures.items():
        print(f"{name:<64}{figure}")
