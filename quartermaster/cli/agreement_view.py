"""One agreement in full: its terms and when it next holds capacity."""

from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice, takewhile

import typer

from quartermaster.cli.output import print_fields, print_json, print_table, utc_text
from quartermaster.cli.quantity_text import format_quantity
from quartermaster.model.agreements import Agreement, State
from quartermaster.model.occurrences import Occurrence, occurrences
from quartermaster.model.parts import Part, Recurrence
from quartermaster.model.times import format_duration


def print_agreement(
    agreement: Agreement,
    address: str | None,
    *,
    count: int,
    as_json: bool,
    after: datetime | None = None,
) -> None:
    # One that has ended has no next occurrences, but its past ones can be asked for.
    if after is None and agreement.state is not State.OBSERVED:
        count = 0
    since = after or datetime.now(UTC)
    parts = [(part, _next(agreement, part, since, count)) for part in agreement.parts]
    if as_json:
        detailed = [asdict(part) | {"occurrences": coming} for part, coming in parts]
        print_json(asdict(agreement) | {"address": address, "parts": detailed})
        return
    print_fields(
        {
            "Agreement": agreement.agreement_id,
            "Name": agreement.name,
            "Tenant": agreement.tenant,
            "State": agreement.state,
            "Terminates": utc_text(agreement.termination_time),
            "Key": agreement.key,
            "Address": address,
        }
    )
    for part, coming in parts:
        _print_part(part, coming)


def _next(agreement: Agreement, part: Part, since: datetime, count: int) -> list[Occurrence]:
    last = agreement.expiration_time
    coming = islice(occurrences(part, since), count)
    return list(takewhile(lambda occurrence: last is None or occurrence.start < last, coming))


def _print_part(part: Part, coming: list[Occurrence]) -> None:
    typer.echo()
    repeats = part.recurrence is not Recurrence.NONE
    print_fields(
        {
            "Part": part.name,
            "Pool": part.pool,
            "Start": utc_text(part.start),
            "End": utc_text(part.end),
            "Recurrence": f"{part.recurrence} in {part.time_zone}" if repeats else None,
            "Group": part.group,
        }
    )
    for number, interval in enumerate(part.intervals):
        level = f"{format_duration(interval.offset):<10} {format_quantity(interval.quantity)}"
        print_fields({"" if number else "Intervals": level})
    typer.echo()
    print_table(
        ["From", "To", "Quantity"],
        ([utc_text(o.start), utc_text(o.end), format_quantity(o.quantity)] for o in coming),
        empty="No occurrences lie ahead.",
    )
