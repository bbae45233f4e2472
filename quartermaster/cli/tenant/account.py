"""A tenant's `bid`, `balance` and `entitlements` commands."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.login import Login
from quartermaster.cli.operator.billing import print_statement, statement_span
from quartermaster.cli.options import CostsOnly, From, Json, Month, TimeZone, To, Zone
from quartermaster.cli.output import print_fields, print_json, print_table, utc_text, visible
from quartermaster.formats.parsing.times import parse_length, parse_moment, parse_opening
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.sharing import Entitlement, MostBooked
from quartermaster.model.time.text import describe_length
from quartermaster.model.units import format_amount


def bid(
    pool: Annotated[str, Argument(help="A pool that has an auction.")],
    amount: Annotated[str, Argument(help="For each hour, like 2.50 or '2.50 EUR'.")],
    duration: Annotated[str | None, Option(metavar="LENGTH", help="Like 90m, 8h or 2d.")] = None,
    start: Annotated[str | None, Option(metavar="TIME", help="Else now.")] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="In place of a duration.")] = None,
    time_zone: TimeZone = None,
    agreement_id: Annotated[str | None, Option("--id", help="Your id for it.")] = None,
    dry_run: CostsOnly = False,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Pay by the hour for a share of a pool's auction, in proportion to all bids."""
    from quartermaster.cli.views.agreement import print_agreement
    from quartermaster.cli.views.costs import print_preview
    from quartermaster.model.time.starts import check_not_passed

    since = None if start is None else parse_opening(start, "--start", time_zone)
    until = None if end is None else parse_moment(end, "--end", time_zone)
    length = None if duration is None else parse_length(duration, "--duration")
    with login.connect() as client:
        if isinstance(since, datetime):
            check_not_passed(since, datetime.now(UTC), lambda: client.has_booked(agreement_id))
        if dry_run:
            preview = client.preview_bid(
                pool, amount, start=since, end=until, duration=length, agreement_id=agreement_id
            )
            print_preview(preview, as_json=as_json)
            return
        handle = client.bid(
            pool, amount, start=since, end=until, duration=length, agreement_id=agreement_id
        )
        agreement, share = handle.read(), handle.share()
    print_agreement(agreement, handle.address, count=1, as_json=as_json, share=share)


def balance(
    statement: Annotated[
        bool, Option("--statement", help="Print each move of your money, as CSV.")
    ] = False,
    month: Month = None,
    start: From = None,
    end: To = None,
    time_zone: Zone = "UTC",
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Show what you have at the site's bank, or your statement."""
    if statement:
        span = statement_span(start, end, time_zone, month)
        with login.connect() as client:
            print_statement(client.statement(*span), as_json=as_json)
        return
    if any(flag is not None for flag in (month, start, end)):
        raise InvalidRequest("--month, --from and --to are for a statement. Add --statement.")
    with login.connect() as client:
        found = client.balance()
    if as_json:
        print_json(found)
    elif found is None:
        typer.echo("This site has no bank, so you have no balance here.")
    else:
        amounts = {"Available": found.available, "In escrow": found.escrowed}
        amounts |= {"Recharging": found.recharging} if found.recharging else {}
        print_fields({label: f"{amount:f} {found.currency}" for label, amount in amounts.items()})


def entitlements(*, login: Login, as_json: Json = False) -> None:
    """List your quotas and usage SLAs, with what is booked and what is left."""
    with login.connect() as client:
        found = client.entitlements()
    if as_json:
        print_json(list(map(_entitlement_json, found)))
        return
    rows = (
        [each.pool, visible(each.rule), *cells] for each in found for cells in _limit_rows(each)
    )
    headings = ["Pool", "Rule", "Counted in", "Limit", "Used", "Booked", "Left", "Fullest at"]
    print_table(headings, rows, empty="No quota or usage SLA binds you here.")
    if found:
        typer.echo(
            "\nUsed is now, or in the window that ends now. Booked is the most from now on, by all "
            "who share the rule.\nLeft can be booked for any time; other times may have more."
        )


def _entitlement_json(rule: Entitlement) -> dict[str, object]:
    return asdict(rule) | {
        "left_now": None if rule.peak is None else round(max(rule.peak - rule.used_now, 0.0), 9),
        "left_peak": rule.left_peak,
        "left_unit_hours": rule.left_unit_hours,
    }


def _limit_rows(rule: Entitlement) -> Iterator[list[str]]:
    """Yield a row for each limit of the rule, or one that shows that it has none."""
    if rule.peak is not None or rule.window is None:
        cells = _cells(rule.peak, rule.used_now, rule.booked_peak, rule.left_peak)
        yield [f"{rule.units} at once", *cells]
    if rule.window is not None:
        used, booked = rule.used_unit_hours, rule.booked_unit_hours
        cells = _cells(rule.unit_hours, used, booked, rule.left_unit_hours)
        yield [f"unit-hours in any {describe_length(rule.window)}", *cells]


def _cells(
    limit: float | None, used: float | None, booked: MostBooked | None, left: float | None
) -> list[str]:
    amounts = (limit, used, booked.amount if booked else None, left)
    fullest = utc_text(booked.at) if booked and booked.amount else "-"
    return [*("-" if amount is None else format_amount(amount) for amount in amounts), fullest]
