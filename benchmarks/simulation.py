"""How the usage-SLA simulator's time grows with the jobs, at 100 sites."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from time import perf_counter, process_time

from benchmarks.reporting import is_quick_run, report
from quartermaster.simulation.grid.scenario import GridScenario

SITE_CPUS = [7, 7, 7, 15, 15, 15, 15, 27, 27, 39] * 10
ORGANISATIONS = [f"VO{nth}" for nth in range(5)]
LENGTHS = [150, 250]
SECONDS_ALLOWED, GROWTH_ALLOWED = 60, 12
# A policy, a selector, and the work that arrives over what the CPUs can do.
CASES = [("commitment", "least-used", 0.8), ("extensible", "random", 1.1)]


def scenario(jobs: int, policy: str, selector: str, load: float) -> GridScenario:
    """Build a scenario of so many jobs. More jobs make a longer run at the same load."""
    over = jobs * fmean(LENGTHS) / (load * sum(SITE_CPUS))
    each = jobs // (len(ORGANISATIONS) * len(LENGTHS))
    epoch, burst = {"interval": "1h", "share": "20%"}, {"interval": "1m", "share": "60%"}
    return GridScenario.model_validate(
        {
            "policies": [policy],
            "selectors": [selector],
            "replan": "10s",
            "sites": {f"Site{nth}": cpus for nth, cpus in enumerate(SITE_CPUS)},
            "slas": [{"consumer": name, "epoch": epoch, "burst": burst} for name in ORGANISATIONS],
            "workloads": [
                {"consumer": name, "jobs": each, "length": f"{length}s", "over": f"{over:.3f}s"}
                for name in ORGANISATIONS
                for length in LENGTHS
            ],
        }
    )


def timed(experiment: GridScenario) -> tuple[float, float, str]:
    cpu, wall = process_time(), perf_counter()
    table = experiment.run(1, Path()).tables[0]
    cpu, wall = process_time() - cpu, perf_counter() - wall
    row = dict(zip(table.headings, table.rows[0], strict=True))
    if row["Completed"] != 1:
        raise SystemExit(f"Only {row['Completed']} of the jobs completed.")
    results = "utilisation {Util}, delay {Delay s} s, {Re-plans:.0f} re-plans".format_map(row)
    return cpu, wall, results


def main() -> None:
    many = 1000 if is_quick_run(__doc__) else 100_000
    few, figures = many // 10, {}
    for case in CASES:
        name = "{}, {}, load {}".format(*case)
        # A shared machine's speed drifts, so ten short runs go on beside the long one.
        with ProcessPoolExecutor(2, get_context("spawn")) as workers:
            experiments = [scenario(jobs, *case) for jobs in (many, *[few] * 10)]
            (large, wall, results), *runs = workers.map(timed, experiments)
        small = fmean(cpu for cpu, _, _ in runs)
        figures[f"{name}: {few:,} jobs"] = f"{small:.2f} s of CPU; {runs[0][2]}"
        figures[f"{name}: {many:,} jobs"] = f"{large:.2f} s of CPU, {wall:.2f} s in all; {results}"
        verdict = (
            "met" if large <= SECONDS_ALLOWED and large / small <= GROWTH_ALLOWED else "missed"
        )
        figures[f"{name}: growth"] = (
            f"{large / small:.1f} times ({SECONDS_ALLOWED} s and {GROWTH_ALLOWED} times: {verdict})"
        )
    report(figures)


if __name__ == "__main__":
    main()
