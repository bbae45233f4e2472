"""The `export` command for billing, and the operator's `bank` commands."""

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import fields
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.access import open_site
from quartermaster.cli.options import (
    CsvOrJson,
    Data,
    Database,
    From,
    Json,
    Month,
    To,
    Zone,
    parse_span,
)
from quartermaster.cli.output import print_json, print_result, print_table
from quartermaster.model.billing.money import StatementLine
from quartermaster.model.errors import InvalidRequest

if TYPE_CHECKING:
    from quartermaster.services.billing.export import ExportLine

Tenant = Annotated[str, Argument(help="The account's name.")]
Amount = Annotated[str, Argument(help="Like 12.50, in the site's currency.")]
Note = Annotated[str, Option(help="Shown on the statement.")]
_FIRST, _LAST = datetime(1970, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)


def export(
    month: Month = None,
    start: From = None,
    end: To = None,
    tenant: Annotated[str | None, Option(metavar="NAME", help="Only this one.")] = None,
    time_zone: Zone = "UTC",
    data: Data = None,
    database: Database = None,
    as_json: CsvOrJson = False,
) -> None:
    """Print the unit-hours, price and credits of each agreement in a span, for billing."""
    from quartermaster.services.billing.export import exporting

    first, last = parse_span(start, end, time_zone, month)
    if first is None or last is None:
        raise InvalidRequest("Give either --month, or both --from and --to.")
    with (
        open_site(data, database) as site,
        exporting(site, first, last, tenant, datetime.now(UTC)) as lines,
    ):
        _print_file((_export_json if as_json else _export_csv)(lines))


def _print_file(lines: Iterable[str]) -> None:
    try:
        # As bytes: a file for billing is UTF-8 whatever the terminal is.
        sys.stdout.buffer.writelines(map(str.encode, lines))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InvalidRequest(f"The export is not whole: {error.strerror}.") from None


def _export_csv(lines: Iterable["ExportLine"]) -> Iterator[str]:
    from quartermaster.formats.spreadsheets import csv_lines
    from quartermaster.services.billing.export import ExportLine

    headings = [field.name for field in fields(ExportLine)]
    return csv_lines(chain([headings], (vars(line).values() for line in lines)))


def _export_json(lines: Iterable["ExportLine"]) -> Iterator[str]:
    yield "["
    for nth, line in enumerate(lines):
        # Money becomes text, so that no reader rounds it.
        yield f"{',' if nth else ''}\n{json.dumps(vars(line), default=str)}"
    yield "\n]\n"


def balances(data: Data = None, database: Database = None, as_json: Json = False) -> None:
    """Show what each tenant has, and the site's own books."""
    from quartermaster.services.billing import bank

    with open_site(data, database) as site:
        found, books = bank.overview(site, datetime.now(UTC))
    if as_json:
        print_json({"balances": found, "books": books})
        return
    rows = (
        (b.tenant, f"{b.available:f}", f"{b.escrowed:f}", f"{b.recharging:f}", b.currency)
        for b in found
    )
    headings = ("Tenant", "Available", "In escrow", "Recharging", "Currency")
    print_table(headings, rows, empty="There is no tenant yet.")
    put_in, earned, credited = (
        books.get(book, Decimal(0)) for book in ("funds", "revenue", "penalties")
    )
    typer.echo(f"\nThe site has put in {-put_in:f}, earned {earned:f} and credited {-credited:f}.")


def deposit(
    tenant: Tenant,
    amount: Amount,
    note: Note = "",
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Add to what a tenant has."""
    _adjust_balance(tenant, _parse_amount(amount), note, data, database, as_json)


def withdraw(
    tenant: Tenant,
    amount: Amount,
    note: Note = "",
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Take from what a tenant has."""
    _adjust_balance(tenant, _parse_amount(amount).copy_negate(), note, data, database, as_json)


def statement(
    tenant: Tenant,
    month: Month = None,
    start: From = None,
    end: To = None,
    time_zone: Zone = "UTC",
    data: Data = None,
    database: Database = None,
    as_json: CsvOrJson = False,
) -> None:
    """Print every movement of a tenant's money, as CSV."""
    from quartermaster.services.billing import bank

    span = statement_span(start, end, time_zone, month)
    with open_site(data, database) as site:
        print_statement(bank.statement(site, tenant, *span, datetime.now(UTC)), as_json=as_json)


def statement_span(
    start: str | None, end: str | None, zone: str, month: str | None
) -> tuple[datetime, datetime]:
    first, last = parse_span(start, end, zone, month)
    return first or _FIRST, last or _LAST


def print_statement(lines: Iterable[StatementLine], *, as_json: bool) -> None:
    from quartermaster.formats.spreadsheets import statement_csv

    if as_json:
        print_json(list(lines))
    else:
        _print_file(statement_csv(lines))


def _parse_amount(text: str) -> Decimal:
    try:
        if (amount := Decimal(text)) > 0:
            return amount
    except InvalidOperation:
        pass
    raise InvalidRequest(f"{text[:80]!r} is no amount above 0. Write it like 12.50.")


def _adjust_balance(
    tenant: str, amount: Decimal, note: str, data: Data, database: Database, as_json: bool
) -> None:
    from quartermaster.services.billing import bank

    with open_site(data, database) as site:
        after = bank.deposit(site, tenant, amount, note, datetime.now(UTC))
    print_result(after, f"{tenant} now has {after.available:f} {after.currency}.", as_json)
