"""Run the hybrid market at each level of demand, with steady and with recharging funding."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from quartermaster.simulation.market.engine import Market, draw_jobs
from quartermaster.simulation.market.figures import Figures, SeedValues, shown
from quartermaster.simulation.market.findings import Sweep, findings_of
from quartermaster.simulation.market.inputs import DemandLevel, MarketInputs
from quartermaster.simulation.reports import Cell, Chart, Report, ReportTable

# By table and heading, the field of Figures.
_TABLES = {
    "Shares": {"Lease share": "lease_share", "Auction share": "auction_share"},
    "Jobs": {"Share leased": "leased", "Share unfunded": "unfunded"},
    "Prices": {
        "Auction price": "auction_price",
        "Lease quoted": "lease_price",
        "Lease paid": "lease_price_paid",
    },
    "Prices over time": {
        "Settling step": "settling_step",
        "Late drift": "late_drift",
        "Inflation": "inflation",
    },
}


class MarketScenario(MarketInputs):
    def run(self, seed: int, folder: Path) -> Report:
        seeds = range(seed, seed + self.seeds)
        sweeps: dict[str, dict[DemandLevel, Figures]] = {}
        for level in self.demand.levels():
            # Both fundings get the same jobs.
            workloads = [draw_jobs(self, level, each) for each in seeds]
            for name, funding in self.funding.fundings().items():
                traces = [Market(self, funding).run(jobs) for jobs in workloads]
                sweeps.setdefault(name, {})[level] = Figures.of(traces)
        return Report(
            f"A hybrid market over {self.steps:,} steps: means and standard deviations (SD) "
            f"for seeds {seeds[0]} to {seeds[-1]}",
            [_table(name, columns, sweeps) for name, columns in _TABLES.items()],
            [chart for funding, sweep in sweeps.items() for chart in _charts(funding, sweep)],
            list(findings_of(sweeps)),
        )


def _table(name: str, columns: Mapping[str, str], sweeps: Mapping[str, Sweep]) -> ReportTable:
    def cells(figures: Figures) -> Iterator[Cell]:
        for column in columns.values():
            sample: SeedValues = getattr(figures, column)
            yield from (shown(sample.mean), shown(sample.deviation, 2))

    return ReportTable(
        name,
        ["Funding", "Rate", "Size", *(h for each in columns for h in (each, f"{each} SD"))],
        [
            [funding, *level, *cells(figures)]
            for funding, sweep in sweeps.items()
            for level, figures in sweep.items()
        ],
    )


def _charts(funding: str, sweep: Sweep) -> Iterator[Chart]:
    price = "Price of a node for a step"
    for name, y_label, columns in (
        ("Shares", "Share of the nodes wanted", ("Lease share", "Auction share")),
        ("Prices", price, ("Lease paid", "Auction price")),
    ):
        series: dict[str, list[tuple[float, float]]] = {}
        for column in columns:
            for level, figures in sweep.items():
                if (mean := shown(getattr(figures, _TABLES[name][column]).mean)) is not None:
                    label = f"{column}, size {level.size:g}"
                    series.setdefault(label, []).append((level.rate, mean))
        yield Chart(f"{name} by demand, {funding} funding", "Requests in a step", y_label, series)
    courses = {
        f"Rate {level.rate:g}, size {level.size:g}": sweep[level].course
        for level in (min(sweep), max(sweep))
    }
    yield Chart(f"Auction price over time, {funding} funding", "Step", price, courses)
