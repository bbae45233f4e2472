"""Options that many commands share.

Many flags that a command receives as one value. The flags that name a span of time in a report.
"""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from quartermaster.model.errors import InvalidRequest

_OPERATOR = "As the operator"
_TENANT = "As a tenant"

Data = Annotated[
    Path | None,
    Option(
        "--data",
        metavar="DIR",
        help="The site's folder. Or set QUARTERMASTER_DATA.",
        rich_help_panel=_OPERATOR,
    ),
]
Database = Annotated[
    str | None,
    Option(
        "--database",
        metavar="URL",
        help="The site's database, in place of a folder. Or set QUARTERMASTER_DATABASE.",
        rich_help_panel=_OPERATOR,
    ),
]
Url = Annotated[
    str | None,
    Option("--url", help="The server. Or set QUARTERMASTER_URL.", rich_help_panel=_TENANT),
]
User = Annotated[
    str | None,
    Option("--user", help="Your account. Or set QUARTERMASTER_USER.", rich_help_panel=_TENANT),
]
PasswordStdin = Annotated[
    bool,
    Option(
        "--password-stdin",
        help="Read the password from standard input. Or set QUARTERMASTER_PASSWORD.",
        rich_help_panel=_TENANT,
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")]
Reference = Annotated[str, Argument(metavar="AGREEMENT", help="Its AgreementId, key or address.")]
TimeZone = Annotated[
    str | None, Option(metavar="ZONE", help="Like Europe/Berlin: for times with no offset.")
]


def with_flags(
    command: Callable[..., object],
    name: str,
    flags: Mapping[str, Parameter],
    make: Callable[..., object],
) -> Callable[..., None]:
    """Puts the flags in place of the parameter `name`, which gets what `make` makes of them."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {flag: arguments.pop(flag) for flag in flags}
        command(**{name: make(**given)}, **arguments)

    parameters = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for own in signature(command).parameters.values()
        for parameter in (flags.values() if own.name == name else [own])
    ]
    vars(run)["__signature__"] = signature(command).replace(parameters=parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


Month = Annotated[str | None, Option(metavar="YYYY-MM", help="Like 2027-02.")]
From = Annotated[str | None, Option("--from", metavar="TIME", help="Inclusive.")]
To = Annotated[str | None, Option("--to", metavar="TIME", help="Exclusive.")]
Zone = Annotated[str, Option(metavar="ZONE", help="For the month, and for times with no offset.")]


def parse_span(
    start: str | None, end: str | None, zone: str | None, month: str | None = None
) -> tuple[datetime | None, datetime | None]:
    """None for an end that is not given."""
    from quartermaster.formats.parsing.times import parse_moment

    def moment(text: str | None, flag: str) -> datetime | None:
        return None if text is None else parse_moment(text, flag, zone or "UTC")

    if month is None:
        return moment(start, "--from"), moment(end, "--to")
    if start is not None or end is not None:
        raise InvalidRequest("Give either --month, or --from and --to.")
    if not (found := re.fullmatch("([0-9]{4})-(0?[1-9]|1[0-2])", month.strip())):
        raise InvalidRequest(f"--month {month[:80]!r} is not a month. Write it like 2027-02.")
    year, number = map(int, found.groups())
    first, following = f"{year:04}-{number:02}", f"{year + number // 12:04}-{number % 12 + 1:02}"
    return moment(f"{first}-01", "--month"), moment(f"{following}-01", "--month")
