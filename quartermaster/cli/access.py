"""How a command reaches a site: through its database as the operator, or over SOAP as a tenant."""

import getpass
import os
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from quartermaster.model.errors import InvalidRequest, InvalidSite

if TYPE_CHECKING:
    from quartermaster.model.agreements.agreement import Agreement
    from quartermaster.services.site import Site


def one_of(**flags: str | Path | None) -> tuple[str, str]:
    """Return the name and value of the one flag that is given, or else set in the environment."""
    given = {name: str(value) for name, value in flags.items() if value}
    variables = {name: f"QUARTERMASTER_{name.upper()}" for name in flags}
    inherited = {name: os.environ[key] for name, key in variables.items() if os.environ.get(key)}
    found = given or inherited
    if len(found) == 1:
        return found.popitem()
    choices = " or ".join(f"--{name}" for name in found or flags)
    if given:
        raise InvalidRequest(f"Give only one of {choices}.")
    if inherited:
        clash = " and ".join(variables[name] for name in inherited)
        raise InvalidRequest(f"{clash} are set. Unset one, or choose with {choices}.")
    raise InvalidRequest(f"Give {choices}, or set {' or '.join(variables.values())}.")


def database_url(data: Path | None, database: str | None) -> str:
    from quartermaster.store.database import sqlite_url

    flag, value = one_of(data=data, database=database)
    return value if flag == "database" else sqlite_url(Path(value).expanduser())


def site_exists(data: Path | None, database: str | None) -> bool:
    """Tell whether the site exists, without opening it, which would create it."""
    from quartermaster.store.database import holds_site

    flag, value = one_of(data=data, database=database)
    if flag == "data" and not os.path.isdir(Path(value).expanduser()):  # noqa: PTH112
        return False
    return holds_site(database_url(data, database))


def open_site(
    data: Path | None, database: str | None, *, create: bool = False, migrate: bool = True
) -> "Site":
    from quartermaster.services.admin.clock import GuardedSite
    from quartermaster.store.database import Database, without_password

    if not create and not site_exists(data, database):
        flag, value = one_of(data=data, database=database)
        place, what = (value, "path") if flag == "data" else (without_password(value), "URL")
        raise InvalidSite(
            f"There is no site at {place}. "
            f"Check the {what}, or make one with `quartermaster apply`."
        )
    site = GuardedSite(Database(database_url(data, database), migrate=migrate))
    site.operator = f"local:{_login_name()}"
    return site


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container can run under a number that has no name.
        return str(os.getuid())


def find_agreement(site: "Site", reference: str, now: datetime) -> "Agreement":
    """Return any tenant's agreement, live or ended, by its id, key or address."""
    from quartermaster.client.references import find_key
    from quartermaster.services.agreements.queries import history, read_any_agreement

    return read_any_agreement(site, find_key(reference, history(site, now)), now)


def is_operator(data: Path | None, database: str | None, url: str | None) -> bool:
    return one_of(url=url, data=data, database=database)[0] != "url"


def read_passphrase() -> str | None:
    """Return a signing key's passphrase. It has no flag, since other users can see flags."""
    return os.environ.get("QUARTERMASTER_PASSPHRASE")


def read_password(from_stdin: bool, *, confirm: bool = False) -> str:
    if from_stdin:
        try:
            return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise InvalidRequest("The password is not UTF-8 text. Send it as UTF-8.") from None
    if not sys.stdin.isatty():
        raise InvalidRequest("There is no terminal to ask for a password. Use --password-stdin.")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=confirm, err=True))


def tenant_password(from_stdin: bool) -> str:
    inherited = None if from_stdin else os.environ.get("QUARTERMASTER_PASSWORD")
    return inherited or read_password(from_stdin)
