"""The `advise` command, which sizes and books a job, and `script`, for its batch script."""

import os
from datetime import UTC, datetime
from textwrap import indent
from typing import Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.login import Login
from quartermaster.cli.options import Json, Reference, TimeZone
from quartermaster.cli.output import print_json, visible
from quartermaster.formats.parsing.times import parse_length, parse_moment
from quartermaster.model.errors import InvalidRequest, unknown_pool

Spare = Annotated[
    str, Option(metavar="LENGTH", help="Unused time at the end, such as the site's clean-up time.")
]


def advise(
    expert: Annotated[str | None, Argument(help="Its name. With none, they are listed.")] = None,
    request: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", help="The job, in the expert's terms.")
    ] = None,
    by: Annotated[str | None, Option(metavar="TIME", help="When it must be done.")] = None,
    start: Annotated[
        str | None, Option(metavar="TIME", help="When it could start; else now.")
    ] = None,
    time_zone: TimeZone = None,
    spare: Spare = "0",
    pool: Annotated[
        str | None, Option(metavar="NAME", help="Ask the server when each shape fits there.")
    ] = None,
    book: Annotated[bool, Option("--book", help="Book the first shape that fits.")] = False,
    pick: Annotated[int | None, Option(metavar="ROW", min=1, help="Book this shape.")] = None,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Ask an application expert what to book for a job, and book it."""
    if expert is None:
        _list_experts(as_json=as_json)
        return
    from quartermaster import experts
    from quartermaster.cli.views.advice import check_understood, print_advice
    from quartermaster.cli.views.agreement import print_agreement

    if by is None:
        raise InvalidRequest("Give the deadline, like --by 2040-01-06T17:00Z.")
    if (book or pick) and pool is None:
        raise InvalidRequest("Give the --pool to book.")
    now = datetime.now(UTC).replace(microsecond=0)
    opens = now if start is None else max(now, parse_moment(start, "--start", time_zone))
    closes = parse_moment(by, "--by", time_zone)
    shapes = experts.advise(
        expert,
        _parse_pairs(request or []),
        by=closes,
        start=opens,
        spare=parse_length(spare, "--spare"),
    )
    if pick and pick > len(shapes):
        raise InvalidRequest(f"There is no shape {pick}. Pick from 1 to {len(shapes)}.")
    if pool is None or not (book or pick or login.url or os.environ.get("QUARTERMASTER_URL")):
        print_advice(shapes, [], as_json=as_json)
        return
    with login.connect() as client:
        if not (book or pick):
            offers = (experts.offer_for([shape], pool, by=closes, start=opens) for shape in shapes)
            replies = [client.quote(offer) for offer in offers]
            check_understood(replies)
            print_advice(shapes, replies, as_json=as_json)
            return
        wanted = [shapes[pick - 1]] if pick else shapes
        handle = client.reserve(experts.offer_for(wanted, pool, by=closes, start=opens))
        agreement = handle.read()
    print_agreement(agreement, handle.address, count=1, as_json=as_json)
    booked = agreement.parts[0].intervals[0].quantity
    if note := next((shape.note for shape in wanted if shape.quantity == booked), None):
        typer.echo(f"\nThe expert's note: {visible(note)}", err=as_json)


def _list_experts(*, as_json: bool) -> None:
    from quartermaster.experts.plugins import descriptions

    found = descriptions()
    if as_json:
        print_json([{"name": name, "description": about} for name, about in found])
        return
    for name, about in found:
        lines = "\n".join(map(visible, about.splitlines()))
        typer.echo(f"{visible(name)}\n{indent(lines, '    ')}\n")


def _parse_pairs(words: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for word in words:
        key, equals, value = (piece.strip() for piece in word.partition("="))
        if not (key and equals):
            raise InvalidRequest(f"{word!r:.80} is not KEY=VALUE. Put no spaces around the =.")
        if pairs.setdefault(key, value) != value:
            raise InvalidRequest(f"{key!r:.80} has two values. Give it once.")
    return pairs


def script(
    reference: Reference,
    command: Annotated[
        list[str] | None,
        Argument(metavar="[-- COMMAND...]", help="Else it runs the arguments that it is given."),
    ] = None,
    part: Annotated[str | None, Option(help="Which part, if there are several.")] = None,
    peak: Annotated[
        bool, Option("--peak", help="Size the job to the peak, not the floor.")
    ] = False,
    spare: Spare = "0",
    *,
    login: Login,
) -> None:
    """Print a Slurm batch script that runs in an agreement's present or next occurrence."""
    from quartermaster.cli.views.batch_script import batch_script, part_of
    from quartermaster.services.delivery.schedules import Schedule

    unused = parse_length(spare, "--spare")
    with login.connect() as client:
        handle = client.agreement(reference)
        agreement, deliveries = handle.read(), {each.part: each for each in handle.deliveries()}
        pools = {pool.name: pool for pool in client.pools()}
    chosen = part_of(agreement, part)
    if chosen.placed_in not in pools:
        raise unknown_pool(chosen.placed_in, pools)
    schedule = Schedule(agreement, chosen, pools[chosen.placed_in], unused)
    now = datetime.now(UTC).replace(microsecond=0)
    text, warnings = batch_script(
        schedule, deliveries[chosen.name], command or [], now, at_peak=peak
    )
    # Bytes, so that the terminal's encoding cannot change a word of the command.
    typer.echo(text.encode())
    for warning in warnings:
        typer.echo(f"Warning: {visible(warning)}", err=True)
