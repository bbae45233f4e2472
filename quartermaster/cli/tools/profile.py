"""The command that turns usage into a reservation file."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from quartermaster.cli.access import open_site
from quartermaster.cli.options import Data, Database, Json
from quartermaster.cli.output import check_results, write_result
from quartermaster.cli.usage_files import UsageFiles, UsageReader
from quartermaster.formats.parsing.times import parse_end, parse_moment
from quartermaster.model import limits
from quartermaster.model.errors import InvalidRequest

if TYPE_CHECKING:
    from quartermaster.forecast.history import History
    from quartermaster.model.agreements.parts import Part

_FEWER = "Choose fewer with --column, or leave out --each to book their total."
# For the SOAP envelope around the offer.
_ENVELOPE_BYTES = 4096


class Pattern(StrEnum):
    NONE = "none"
    DAILY = "daily"
    WEEKLY = "weekly"


def _booking_flag(name: str, explanation: str, metavar: str | None = None) -> Any:
    panel = "Booking a whole site, as the operator"
    return Option(name, help=explanation, metavar=metavar, rich_help_panel=panel)


def profile(
    usage: UsageFiles,
    pool: Annotated[str, Option(help="The pool to book in.")],
    each: Annotated[
        bool, Option("--each", help="A part for each column, not one for their total.")
    ] = False,
    recurrence: Annotated[
        Pattern | None, Option(case_sensitive=False, help="By default, what the history shows.")
    ] = None,
    start: Annotated[
        str | None,
        Option(metavar="TIME", help="By default, the next whole hour; with --book, now."),
    ] = None,
    end: Annotated[str, Option(metavar="TIME", help="A time, or never.")] = "never",
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT.toml", help="By default, print it.")
    ] = None,
    book: Annotated[
        bool, _booking_flag("--book", "Give each name an account and an agreement, all or none.")
    ] = False,
    passwords: Annotated[
        Path | None,
        _booking_flag("--passwords", "Save first passwords, for only you to read.", "NEW.csv"),
    ] = None,
    follow: Annotated[
        bool, _booking_flag("--follow", "Let each agreement follow its usage, to twice its peak.")
    ] = False,
    dry_run: Annotated[
        bool, _booking_flag("--dry-run", "Only show what it would make, and whether that fits.")
    ] = False,
    *,
    reader: UsageReader,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Turn a usage history into a reservation file for `reserve`, or into booked tenants."""
    from quartermaster.forecast.profiles import profile_of
    from quartermaster.formats.reservation_file.writer import part_text
    from quartermaster.model.agreements.parts import Recurrence

    if not book and (passwords or follow or dry_run or data or database or as_json):
        raise InvalidRequest(
            "--passwords, --follow, --dry-run, --data, --database and --json need --book."
        )
    if book and output:
        raise InvalidRequest("--book writes no reservation file. Leave out --output or --book.")
    opens = datetime.now(UTC)
    if start:
        opens = parse_moment(start, "--start", reader.time_zone)
    elif not book:
        opens = opens.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    closes = parse_end(end, "--end", reader.time_zone)
    if isinstance(closes, datetime) and closes <= opens:
        raise InvalidRequest("--end must be after the start. Give a later time, or never.")
    check_results({"--output": output, "--passwords": passwords}, usage)
    if book:
        from quartermaster.cli.operator.onboarding import book_tenants
        from quartermaster.services.onboarding.booking import ProfileTerms

        terms = ProfileTerms(
            start=opens if start else None,
            end=closes if isinstance(closes, datetime) else None,
            recurrence=Recurrence[recurrence.name] if recurrence else None,
            time_zone=reader.time_zone or "UTC",
            follows=follow,
        )
        with open_site(data, database) as site:
            history = reader.read(usage, added_up=False)
            book_tenants(
                site, pool, history, terms, passwords=passwords, dry_run=dry_run, as_json=as_json
            )
        return
    history = reader.read(usage)
    parts = [
        replace(
            profile_of(
                own,
                pool=pool,
                start=opens,
                end=closes if isinstance(closes, datetime) else None,
                recurrence=Recurrence[recurrence.name] if recurrence else None,
                time_zone=reader.time_zone or "UTC",
            ),
            name=name,
        )
        for name, own in _by_part(history, reader.column or (), each).items()
    ]
    _check_size(parts)
    text = "\n".join(map(part_text, parts))
    if output is None:
        typer.echo(text.encode(), nl=False)
    else:
        write_result(output, text)
        typer.echo(f"Wrote {output}. To book it: quartermaster reserve {shlex.quote(str(output))}")


def _by_part(history: "History", columns: Sequence[str], each: bool) -> dict[str, "History"]:
    places = {name: place for place, name in enumerate(history.names)}
    # Parts come in the order in which they were chosen.
    sampled = [name for name in dict.fromkeys([*columns, *places]) if name in places]
    if each and len(sampled) > limits.PARTS:
        raise InvalidRequest(
            f"That makes {len(sampled)} parts, and an offer's limit is {limits.PARTS}. {_FEWER}"
        )
    groups = {name: [name] for name in sampled} if each else {"main": sampled}
    return {
        part: replace(
            history, names=tuple(names), usage=history.usage[:, [places[n] for n in names]]
        )
        for part, names in groups.items()
    }


def _check_size(parts: list["Part"]) -> None:
    from lxml import etree

    from quartermaster.model.agreements.agreement import Offer
    from quartermaster.model.agreements.quantities import point_count
    from quartermaster.wire.agreement.offers import write_offer

    points = sum(point_count(interval.quantity) for part in parts for interval in part.intervals)
    if (
        points > limits.OFFER_POINTS
        or len(etree.tostring(write_offer(Offer(tuple(parts)))))
        > limits.BODY_BYTES - _ENVELOPE_BYTES
    ):
        raise InvalidRequest(f"These {len(parts)} parts are too large for one offer. {_FEWER}")
