"""Read a scenario file of either kind."""

from pathlib import Path
from typing import Protocol

from quartermaster.formats.toml import check_table, read_table
from quartermaster.model.errors import InvalidRequest, did_you_mean
from quartermaster.simulation.reports import Report

_KINDS = ("usage-slas", "hybrid-market")


class Scenario(Protocol):
    def run(self, seed: int, folder: Path) -> Report:
        """Run the scenario with seeds from `seed` on. The files that it names lie in `folder`."""


def read_scenario(path: Path) -> Scenario:
    table = read_table(path, InvalidRequest)
    kind = table.get("kind")
    if kind == "usage-slas":
        from quartermaster.simulation.grid.scenario import GridScenario

        return check_table(table, path, GridScenario, InvalidRequest)
    if kind == "hybrid-market":
        from quartermaster.simulation.market.scenario import MarketScenario

        return check_table(table, path, MarketScenario, InvalidRequest)
    fault = "is missing" if kind is None else f"{kind!r:.80} is unknown"
    choices = " or ".join(f'kind = "{each}"' for each in _KINDS)
    raise InvalidRequest(
        f"{path}: kind {fault}.{did_you_mean(str(kind)[:80], _KINDS)} "
        f"Write {choices} above the first table."
    )
