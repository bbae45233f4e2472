"""Options that several commands share, and helpers to declare and parse them."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial, wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from quartermaster.formats.parsing.times import parse_moment
from quartermaster.model.errors import InvalidRequest

_operator_flag = partial(Option, rich_help_panel="As the operator")
_tenant_flag = partial(Option, rich_help_panel="As a tenant")

Data = Annotated[
    Path | None, _operator_flag(metavar="DIR", help="The site's folder. Or set QUARTERMASTER_DATA.")
]
Database = Annotated[
    str | None,
    _operator_flag(
        metavar="URL",
        help="The site's database, in place of a folder. Or set QUARTERMASTER_DATABASE.",
    ),
]
Url = Annotated[str | None, _tenant_flag("--url", help="The server. Or set QUARTERMASTER_URL.")]
User = Annotated[str | None, _tenant_flag(help="Your account. Or set QUARTERMASTER_USER.")]
ProjectName = Annotated[
    str | None,
    _tenant_flag(metavar="NAME", help="The project to act for. Or set QUARTERMASTER_PROJECT."),
]
PasswordStdin = Annotated[
    bool,
    _tenant_flag(
        "--password-stdin",
        help="Read the password from standard input. Or set QUARTERMASTER_PASSWORD.",
    ),
]
CostsOnly = Annotated[bool, Option("--dry-run", help="Only show what it would cost.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")]
Reference = Annotated[str, Argument(metavar="AGREEMENT", help="Its AgreementId, key or address.")]
TimeZone = Annotated[
    str | None, Option(metavar="ZONE", help="Like Europe/Berlin: for times with no offset.")
]
Month = Annotated[str | None, Option(metavar="YYYY-MM", help="Like 2027-02.")]
From = Annotated[str | None, Option("--from", metavar="TIME", help="Inclusive.")]
To = Annotated[str | None, Option("--to", metavar="TIME", help="Exclusive.")]
Zone = Annotated[str, Option(metavar="ZONE", help="For the month, and for times with no offset.")]
CsvOrJson = Annotated[bool, Option("--json", help="Print JSON in place of CSV.")]
PartName = Annotated[str | None, Option(metavar="NAME", help="Which, if it has several.")]
Negotiate = Annotated[
    bool, Option("--negotiate", help="If it does not fit, pick from the site's offers.")
]
Preemptible = Annotated[
    bool, Option("--preemptible", help="Let a tenant of higher priority displace it.")
]


def pem_option(help: str, panel: str | None = None) -> Any:
    return Option(metavar="PEM", help=help, rich_help_panel=panel)


def with_flags(
    command: Callable[..., object],
    name: str,
    flags: Mapping[str, Parameter],
    make: Callable[..., object],
) -> Callable[..., None]:
    """Replace the command's parameter `name` with the flags. It then gets `make(**flags)`."""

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


def parse_span(
    start: str | None, end: str | None, zone: str | None, month: str | None = None
) -> tuple[datetime | None, datetime | None]:
    """Parse --from and --to, or --month, into a start and an end. One not given is None."""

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
