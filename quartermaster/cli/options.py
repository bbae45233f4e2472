"""Options that many commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
