"""The command that tries rules and markets out before a site imposes them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.options import Json
from quartermaster.cli.output import print_json, print_table, visible, write_result
from quartermaster.model.errors import InvalidRequest
from quartermaster.simulation.reports import Cell, Chart, Report, ReportTable


def simulate(
    scenario: Annotated[Path, Argument(metavar="SCENARIO.toml", help="What to run.")],
    seed: Annotated[int, Option(min=0, max=2**63, help="The first of the scenario's seeds.")] = 1,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the tables as CSV and the charts as SVG.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Try usage SLAs or a market on simulated demand. The same seed gives the same result."""
    from quartermaster.simulation.scenarios import read_scenario

    experiment = read_scenario(scenario)
    if out:
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as cause:
            raise InvalidRequest(f"--out {out} must name a folder: {cause.strerror}.") from None
    report = experiment.run(seed, scenario.parent)
    # Shown first, so that a full disk does not lose a long run.
    (print_json if as_json else _print_report)(report)
    if out:
        for name, text in _files_of(report):
            write_result(out / name, text)
            typer.echo(f"Wrote {out / name}", err=True)


def _print_report(report: Report) -> None:
    typer.echo(visible(report.title))
    for table in report.tables:
        typer.echo(f"\n{visible(table.name)}")
        rows = ([_shown(cell) for cell in row] for row in table.rows)
        print_table(table.headings, rows, empty="Nothing to show.")
    for finding in report.findings:
        verdict = "Holds" if finding.holds else "Does not hold"
        typer.echo(f"\n{verdict}: {visible(finding.claim)}\n  {visible(finding.evidence)}")


def _shown(cell: Cell) -> str:
    if cell is None:
        return "-"
    return visible(cell) if isinstance(cell, str) else f"{cell:.12g}"


def _files_of(report: Report) -> Iterator[tuple[str, str]]:
    from quartermaster.formats.spreadsheets import csv_lines
    from quartermaster.simulation.reports import svg_of

    for stem, table in zip(_stems(report.tables), report.tables, strict=True):
        yield f"{stem}.csv", "".join(csv_lines([table.headings, *table.rows]))
    for stem, chart in zip(_stems(report.charts), report.charts, strict=True):
        yield f"{stem}.svg", svg_of(chart)


def _stems(named: Sequence[ReportTable | Chart]) -> Iterator[str]:
    """Yield a file name for each. They are numbered, since two names may give the same letters."""
    for nth, each in enumerate(named, 1):
        yield "-".join([str(nth), *re.findall(r"[a-z0-9]+", each.name.lower()[:80])])
