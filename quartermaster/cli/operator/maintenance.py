"""The operator's commands for maintenance windows."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.access import open_site
from quartermaster.cli.options import Data, Database, Json, TimeZone
from quartermaster.cli.output import print_json, print_result, print_table, utc_text, visible
from quartermaster.formats.parsing.times import parse_end, parse_length, parse_moment
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.text import describe_span
from quartermaster.model.units import format_amount

if TYPE_CHECKING:
    from quartermaster.model.agreements.degradations import Effect

Displace = Annotated[
    bool, Option("--displace", help="Go ahead even if it moves or degrades agreements.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Only show the change.")]


def plan(
    pool: Annotated[str, Argument(help="The pool's name.")],
    start: Annotated[str | None, Option(metavar="TIME", help="Else now.")] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="Or `never`: until cancelled.")] = None,
    duration: Annotated[str | None, Option(metavar="LENGTH", help="In place of --end.")] = None,
    amount: Annotated[float | None, Option(help="In the pool's units. Else all of it.")] = None,
    reason: Annotated[str, Option(help="For your own records.")] = "",
    time_zone: TimeZone = None,
    displace: Displace = False,
    dry_run: DryRun = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Take capacity out of use for a while, and show whom that touches."""
    from quartermaster.model.time.instants import LAST_INSTANT, to_time
    from quartermaster.model.time.starts import check_not_passed
    from quartermaster.services.capacity import maintenance

    now = datetime.now(UTC)
    opens = parse_moment(start, "--start", time_zone) if start else now
    check_not_passed(opens, now)
    if end and not duration:
        closes = parse_end(end, "--end", time_zone)
    elif duration and not end:
        closes = opens + min(parse_length(duration, "--duration"), to_time(LAST_INSTANT) - opens)
    else:
        raise InvalidRequest("Give one of --end and --duration. `--end never` leaves it open.")
    with open_site(data, database) as site:
        window, effects = maintenance.plan(
            site,
            pool,
            opens,
            closes if isinstance(closes, datetime) else None,
            now,
            amount=amount,
            reason=reason,
            displace=displace,
            dry_run=dry_run,
        )
    if as_json:
        print_json({"applied": not dry_run, "window": window, "effects": effects})
        return
    typer.echo("\n".join(describe_effects(effects)) or "It touches no agreement.")
    planned = f"Planned maintenance {window.key} {describe_span(window.start, window.end)}."
    typer.echo("Dry run: nothing was changed." if dry_run else planned)


def list_(data: Data = None, database: Database = None, as_json: Json = False) -> None:
    """Show the windows that have not ended."""
    from quartermaster.services.capacity.maintenance import list_windows

    with open_site(data, database) as site:
        windows = list_windows(site, datetime.now(UTC))
    if as_json:
        print_json(windows)
        return
    rows = (
        (
            *(window.key, window.pool, utc_text(window.start), utc_text(window.end)),
            *(format_amount(window.amount) if window.amount else "all", window.reason),
        )
        for window in windows
    )
    print_table(
        ("Key", "Pool", "Start", "End", "Amount", "Reason"),
        rows,
        empty="No maintenance is planned.",
    )


def cancel(
    key: Annotated[str, Argument(help="From `maintenance list`.")],
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """End a window now, or call it off, and restore what it degraded."""
    from quartermaster.services.capacity import maintenance

    with open_site(data, database) as site:
        effects = maintenance.cancel(site, key, datetime.now(UTC))
    print_result(
        {"effects": effects}, "\n".join([*describe_effects(effects), "Cancelled."]), as_json
    )


def describe_effects(effects: "Sequence[Effect]") -> list[str]:
    lines = []
    for effect in effects:
        who = f'{effect.agreement_id or "a hold"} of {effect.tenant}, part "{effect.part}"'
        where = f" to {effect.pool}" if effect.kind == "moved" else ""
        lines.append(f"{effect.kind}{where}: {who}")
        if degradation := effect.degradation:
            lines += [
                f"    keeps {format_amount(cut.left)} {describe_span(cut.start, cut.end)}"
                for cut in degradation.cuts
            ]
            lines += [f"    offered: {each.description}" for each in degradation.alternatives]
    return list(map(visible, lines))
