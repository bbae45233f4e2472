"""Print the report in plain words."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import typer

from quartermaster.cli.output import print_table, utc_text, visible
from quartermaster.cli.views.delivery import length_text
from quartermaster.model.billing.money import describe_money
from quartermaster.model.delivery.report import (
    Consumption,
    Overbooking,
    PoolReport,
    Report,
)
from quartermaster.model.delivery.report_text import (
    CAUSES,
    describe_share,
    longest_shortfalls,
    verdict,
)
from quartermaster.model.units import with_units

_ROWS_SHOWN, _GAPS_SHOWN = 20, 3
_USE_HEADINGS = ["Booked peak", "Used", "In bursts", "Best effort", "Its cost", "Short for"]


def print_report(report: Report) -> None:
    typer.echo(f"From {utc_text(report.start)} to {utc_text(report.end)}.")
    if not report.pools:
        typer.echo("Nothing was booked in this time.")
    for pool in report.pools:
        typer.echo(f"\nPool {pool.pool}: {verdict(pool)}")
        if pool.kept is not None:
            typer.echo(
                f"Nobody went short in {describe_share(pool.kept)} of the measured time, "
                f"and {describe_share(pool.coverage)} of the time was measured."
            )
        _print_gaps(pool)
        if pool.overbooking:
            _print_overbooking(pool.overbooking, pool.units)
        _print_shortfalls(pool, report.end)
        _print_use(pool)


def _print_gaps(pool: PoolReport) -> None:
    if pool.kept is None:
        return
    if pool.self_reported:
        typer.echo(
            f"{describe_share(pool.self_reported)} of the time rests on tenants' own reports."
        )
    for gap in pool.gaps[:_GAPS_SHOWN]:
        span = f"from {utc_text(gap.start)} to {utc_text(gap.end)}"
        typer.echo(f"Not measured: {length_text(gap.end - gap.start)}, {span}.")
    if (more := pool.gap_count - _GAPS_SHOWN) > 0:
        typer.echo(f"Not measured: {more} shorter {'gap' if more == 1 else 'gaps'}.")


def _print_overbooking(sold: Overbooking, units: str) -> None:
    capacity = with_units(_amount(sold.capacity), units)
    peaks = f"Booked peaks reached {_amount(sold.highest_peaks)} of {capacity}"
    if sold.unit_hours_beyond:
        typer.echo(f"{peaks}: overbooking sold {_amount(sold.unit_hours_beyond)} more unit-hours.")
    else:
        typer.echo(f"{peaks}, so nothing was overbooked.")
    for earned in sold.revenue:
        total, beyond, best_effort = (
            describe_money(amount, earned.currency)
            for amount in (earned.total, earned.beyond_capacity, earned.best_effort)
        )
        typer.echo(f"Revenue: {total}, with {beyond} from overbooking, {best_effort} best effort.")


def _print_shortfalls(pool: PoolReport, until: datetime) -> None:
    if not pool.shortfalls:
        return
    rows = [
        [
            *map(visible, (each.tenant, each.agreement, each.part)),
            utc_text(each.start),
            utc_text(each.end) if each.end else "still short",
            with_units(_amount(each.short_by), pool.units),
            CAUSES.get(each.cause, each.cause) + " Tenants reported this." * each.self_reported,
        ]
        for each in longest_shortfalls(pool, until, _ROWS_SHOWN)
    ]
    headings = ["Tenant", "Agreement", "Part", "From", "To", "Short by", "Why"]
    _print_rows("Shortfalls", headings, rows, pool.shortfall_count)


def _print_use(pool: PoolReport) -> None:
    title = f"in hours times {pool.units}"
    if pool.tenants:
        rows = [
            [
                each.tenant,
                "unknown" if each.kept is None else describe_share(each.kept),
                *_cells(each),
            ]
            for each in pool.tenants[:_ROWS_SHOWN]
        ]
        headings = ["Tenant", "Kept", *_USE_HEADINGS]
        _print_rows(f"Use by tenant, {title}", headings, rows, pool.tenant_count)
    if pool.parts:
        rows = [
            [
                *map(visible, (each.tenant, each.agreement, each.part)),
                _amount(each.highest_use),
                *_cells(each),
            ]
            for each in pool.parts[:_ROWS_SHOWN]
        ]
        headings = ["Tenant", "Agreement", "Part", "Most used", *_USE_HEADINGS]
        _print_rows(f"Use by part, {title}", headings, rows, pool.part_count)


def _print_rows(title: str, headings: list[str], rows: Sequence[list[str]], count: int) -> None:
    typer.echo(f"\n{title}:")
    print_table(headings, rows)
    if count > len(rows):
        typer.echo(f"And {count - len(rows)} more. Use --json for a longer list.")


def _cells(use: Consumption) -> list[str]:
    hours = use.peak_unit_hours, use.used_unit_hours, use.burst_unit_hours
    return [
        *map(_amount, (*hours, use.best_effort_unit_hours)),
        ", ".join(describe_money(cost.amount, cost.currency) for cost in use.best_effort_cost),
        length_text(timedelta(hours=use.short_hours)) if use.short_hours else "",
    ]


def _amount(value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"{value:.3g}" if value < 1 else f"{value:,.2f}".rstrip("0").removesuffix(".")
