"""A tenant's commands that change agreements."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.access import connect
from quartermaster.cli.options import Json, PasswordStdin, Reference, Url, User
from quartermaster.cli.output import print_json, utc_text
from quartermaster.model.errors import InvalidOffer, InvalidRequest

if TYPE_CHECKING:
    from typer.models import OptionInfo


def _term(metavar: str, explanation: str) -> "OptionInfo":
    option: OptionInfo = Option(metavar=metavar, help=explanation, rich_help_panel="Terms")
    return option


def reserve(
    file: Annotated[Path | None, Argument(help="A TOML file of parts, in place of terms.")] = None,
    pool: Annotated[str | None, _term("NAME", "The pool to book.")] = None,
    quantity: Annotated[
        str | None,
        _term("AMOUNT", "4, '1.5 TB', 2..8, 2:0.95,8:0.05, 'normal(4,1)' or 'poisson(3)'."),
    ] = None,
    start: Annotated[str | None, _term("TIME", "Like 2040-01-02T09:00Z; else now.")] = None,
    end: Annotated[str | None, _term("TIME", "A time, or 'never'.")] = None,
    duration: Annotated[str | None, _term("LENGTH", "In place of an end: 90m, 8h, 2d.")] = None,
    during: Annotated[str | None, _term("HOURS", "Only then, like 'weekdays 9-17'.")] = None,
    time_zone: Annotated[
        str | None, _term("ZONE", "Like Europe/Berlin: for --during and times with no offset.")
    ] = None,
    group: Annotated[str | None, _term("NAME", "Demands in one group move together.")] = None,
    hold: Annotated[
        str | None, Option(metavar="LENGTH", help="Keep it only this long, unless you renew it.")
    ] = None,
    agreement_id: Annotated[
        str | None, Option("--id", help="Your id for it. Sent twice, it books once.")
    ] = None,
    name: Annotated[str | None, Option(help="A name to show in lists.")] = None,
    url: Url = None,
    user: User = None,
    password_stdin: PasswordStdin = False,
    as_json: Json = False,
) -> None:
    """Book capacity, from flags or from a file."""
    from quartermaster.cli.agreement_view import print_agreement
    from quartermaster.cli.reservation_file import PartSection, read_offer
    from quartermaster.cli.time_text import parse_length
    from quartermaster.model.agreements import Offer

    terms = {
        "pool": pool,
        "quantity": quantity,
        "start": start,
        "end": end,
        "duration": duration,
        "during": during,
        "time_zone": time_zone,
        "group": group,
    }
    if file is not None:
        if given := [term.replace("_", "-") for term, text in terms.items() if text is not None]:
            raise InvalidOffer(f"Give either a file ({file}) or --{given[0]}, not both.")
        offer = read_offer(file)
    elif pool is None or quantity is None:
        raise InvalidOffer("Give --pool and --quantity, or a reservation file.")
    else:
        offer = Offer((PartSection.model_validate(terms).part(),))
    if hold is not None:
        offer = replace(offer, initial_termination=parse_length(hold, "--hold"))
    with connect(url, user, password_stdin) as client:
        handle = client.reserve(offer, agreement_id=agreement_id, name=name)
        agreement = handle.read()
    print_agreement(agreement, handle.address, count=3, as_json=as_json)
    if hold is not None and not as_json:
        typer.echo(f"\nThis is a hold. To keep it: quartermaster renew {agreement.key}")


def renew(
    reference: Reference,
    until: Annotated[str | None, Option(metavar="TIME", help="The new termination time.")] = None,
    length: Annotated[
        str | None, Option("--for", metavar="LENGTH", help="The same, counted from now.")
    ] = None,
    url: Url = None,
    user: User = None,
    password_stdin: PasswordStdin = False,
    as_json: Json = False,
) -> None:
    """Keep a hold to its end, or set how long an agreement lives."""
    from quartermaster.cli.time_text import parse_length, parse_moment

    if until is not None and length is not None:
        raise InvalidRequest("Give only one of --until or --for.")
    time = None if until is None else parse_moment(until, "--until")
    lifetime = None if length is None else parse_length(length, "--for")
    # The site would destroy the agreement, which is too much for a mistyped year.
    if (time and time <= datetime.now(UTC)) or (lifetime is not None and lifetime <= timedelta(0)):
        raise InvalidRequest("That time has passed. Give a later one, or use `cancel` to end it.")
    with connect(url, user, password_stdin) as client:
        handle = client.agreement(reference)
        granted = handle.renew(time or lifetime)
    if as_json:
        print_json({"key": handle.key, "termination_time": granted})
    else:
        typer.echo(f"The termination time of {reference} is now: {utc_text(granted)}.")


def cancel(
    reference: Reference,
    reason: Annotated[str | None, Option(help="Why, for the site's records.")] = None,
    url: Url = None,
    user: User = None,
    password_stdin: PasswordStdin = False,
    as_json: Json = False,
) -> None:
    """Terminate an agreement and free its capacity."""
    with connect(url, user, password_stdin) as client:
        handle = client.agreement(reference)
        handle.terminate(reason=reason)
    if as_json:
        print_json({"key": handle.key, "state": "Terminated"})
    else:
        typer.echo(f"Terminated {reference}. Its capacity is free.")
