"""The `backtest` and `size` commands, which work out a pool's needs from a usage history."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from decimal import ROUND_CEILING, Context
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from quartermaster.cli.options import Json
from quartermaster.cli.output import check_results, print_json, print_table, write_result
from quartermaster.cli.usage_files import UsageFiles, UsageReader
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.text import format_time

if TYPE_CHECKING:
    from quartermaster.forecast.backtest import Backtest

Assurance = Annotated[
    str, Option(metavar="SHARE", help="How often capacity must be enough: 0.99 or 99%.")
]


def backtest(
    usage: UsageFiles,
    assurance: Assurance = "0.99",
    history_days: Annotated[
        int, Option(min=1, max=3660, help="Test only after this many days of history.")
    ] = 14,
    lead_days: Annotated[
        int,
        Option(min=0, max=3660, help="Plan each day from data that ended this many days before."),
    ] = 0,
    correlation: Annotated[
        float | None, Option(help="Fix it, from 0 to 1, in place of calibration.")
    ] = None,
    series: Annotated[
        Path | None, Option(metavar="OUT.csv", help="Write time,planned,demand for each sample.")
    ] = None,
    chart: Annotated[Path | None, Option(metavar="OUT.svg", help="Draw the result.")] = None,
    *,
    reader: UsageReader,
    as_json: Json = False,
) -> None:
    """Replay a usage history, and see whether the promise would have been kept."""
    from quartermaster.forecast.backtest import BASELINE_MARGIN, run_backtest
    from quartermaster.forecast.chart import chart_of

    promised = _parse_assurance(assurance)
    if correlation is not None and not 0 <= correlation <= 1:
        raise InvalidRequest("--correlation must be a number from 0 to 1.")
    if chart and chart.suffix.lower() != ".svg":
        raise InvalidRequest("--chart draws SVG. Give it a name that ends in .svg.")
    check_results({"--series": series, "--chart": chart}, usage)
    history = reader.read(usage)
    result = run_backtest(
        history,
        promised,
        history_days,
        lead_days=lead_days,
        correlation=correlation,
        time_zone=reader.time_zone or "UTC",
        track=_with_progress,
    )
    figures = _figures(result)
    verdict = f"Promised {100 * promised:.12g}%, kept {_percent(figures['kept'])}"
    if series:
        write_result(series, _series_text(result))
    if chart:
        write_result(chart, chart_of(result, f"{verdict}: {usage[0].name}", history.units))
    if as_json:
        asked = {"history_days": history_days, "lead_days": lead_days}
        print_json(figures | asked | {"units": history.units})
        return
    broken = "" if figures["kept"] >= promised else " The promise was broken."
    typer.echo(f"{verdict} of {figures['samples']:,} samples.{broken}\n")
    rows = {
        "Planner": figures,
        "Best constant": figures["hindsight"],
        "Plain baseline": figures["baseline"],
        "Peak booking": figures["peak_booking"],
    }
    print_table(
        ["Method", "Kept", "Mean capacity", "Of best constant", "Of peak booking"],
        (
            [
                name,
                _percent(row["kept"]),
                _amount(row["capacity"], history.units),
                _share(row["times_hindsight"]),
                _share(row["share_of_peak"]),
            ]
            for name, row in rows.items()
        ),
    )
    typer.echo(
        "\nThe best constant is the least capacity that kept the promise, in hindsight.\n"
        f"The plain baseline is the {100 * promised:.12g}% quantile of the past total, "
        f"plus {BASELINE_MARGIN - 1:.0%}."
    )
    if correlation is None and (declared := result.days - result.calibrated_days):
        typer.echo(
            f"Too little was measured to calibrate on {_of_days(declared, result.days)}, "
            f"so the plan there rests on the profiles at a correlation of {result.correlation:g}."
        )
    if result.unsupported_days:
        typer.echo(
            f"The history is too short to support {100 * promised:.12g}% on "
            f"{_of_days(result.unsupported_days, result.days)}: that takes "
            f"{figures['days_needed']:,} days with a sample in each hour."
        )


def size(
    usage: UsageFiles,
    assurance: Assurance = "0.99",
    *,
    reader: UsageReader,
    as_json: Json = False,
) -> None:
    """Say how big a pool must be for a usage history, and what one more nine costs."""
    from quartermaster.forecast.sizing import size_pool

    promised = _parse_assurance(assurance)
    history = reader.read(usage)
    sizing = size_pool(history, promised, reader.time_zone or "UTC")
    asked, better = sizing.asked, sizing.one_more_nine
    peak, units = sizing.peak_booking, history.units
    extra = better.capacity - asked.capacity
    if as_json:
        # The margin is inside the capacity, so none of it must be left unbooked.
        own, nine = (asdict(each) | {"spare": 0.0} for each in (asked, better))
        print_json(
            own
            | {"one_more_nine": nine | {"extra_capacity": extra}, "peak_booking": peak}
            | {"days": sizing.days, "measured_days": sizing.measured_days, "units": units}
        )
        return
    print_table(
        ["Assurance", "Capacity", "Best constant", "Of peak booking"],
        (
            [
                f"{100 * s.assurance:.12g}%",
                _amount(s.capacity, units),
                _amount(s.hindsight, units),
                _share(s.capacity / peak if peak else None),
            ]
            for s in (asked, better)
        ),
    )
    typer.echo(
        f"\nOne more nine costs {_amount(extra, units)}. Peak booking needs {_amount(peak, units)}."
        "\nThe best constant is the least capacity that was enough in the history, in hindsight."
    )
    if not asked.calibrated:
        typer.echo(
            "Too little was measured to calibrate, so the capacity rests on the profiles at a "
            f"correlation of {asked.correlation:g}."
        )
    if thin := next((s for s in (asked, better) if not s.supported), None):
        typer.echo(
            f"The history is too short to support {100 * thin.assurance:.12g}%: that takes "
            f"{thin.days_needed:,} days with a sample in each hour, and it has "
            f"{math.floor(sizing.measured_days * 10) / 10:g}."
        )
    typer.echo(
        "\nLeave out the pool's correlation, so that it calibrates. For the site file:\n"
        f"capacity = {_amount(asked.capacity, None)}\nassurance = {promised}"
    )


def _parse_assurance(text: str) -> float:
    number = text.strip().removesuffix("%")
    try:
        share = round(float(number) / (100 if "%" in text else 1), 12)
    except ValueError:
        share = math.nan
    if not 0 < share < 1:
        raise InvalidRequest(
            f"--assurance {text[:80]!r} must be above 0 and below 1. Write it like 0.99 or 99%."
        )
    return share


def _with_progress(days: Sequence[int]) -> Iterable[int]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(
        days, "Planning days", console=console, transient=True, disable=not console.is_terminal
    )


def _figures(result: "Backtest") -> dict[str, Any]:
    from quartermaster.forecast.calibration import days_needed

    planner, hindsight, baseline, peak_booking = (
        {
            "kept": result.kept_by(capacity),
            "capacity": float(capacity.mean()),
            "share_of_peak": result.share_of_peak(capacity),
            "times_hindsight": result.times_hindsight(capacity),
        }
        for capacity in (result.planned, result.hindsight, result.baseline, result.peak_booking)
    )
    return {
        "promised": result.promised,
        **planner,
        "hindsight": hindsight,
        "baseline": baseline,
        "peak_booking": peak_booking,
        "correlation": {"min": result.correlation, "max": result.correlation},
        "samples": len(result.instants),
        "days": result.days,
        "calibrated_days": result.calibrated_days,
        "days_needed": days_needed(result.promised),
        "supported": not result.unsupported_days,
    }


def _series_text(result: "Backtest") -> str:
    from quartermaster.model.time.instants import to_time

    rows = zip(result.instants, result.planned, result.demand, strict=True)
    lines = (f"{format_time(to_time(t))},{planned:.12g},{used:.12g}\n" for t, planned, used in rows)
    return "time,planned,demand\n" + "".join(lines)


def _of_days(some: int, days: int) -> str:
    return "any tested day" if some == days else f"{some:,} of the {days:,} tested days"


def _percent(share: float) -> str:
    """Format a share, rounded down so that a broken promise never reads as kept."""
    return f"{math.floor(share * 1e5 + 1e-6) / 1e3:g}%"


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.3f}"


def _amount(value: float, units: str | None) -> str:
    """Format an amount, rounded up to four figures so that the capacity shown is enough."""
    rounded = Context(4, ROUND_CEILING).create_decimal(f"{value:.9g}")
    return f"{rounded:f} {units or ''}".rstrip()
