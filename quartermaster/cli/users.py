"""The operator's commands for accounts."""

from typing import Annotated

import typer

from quartermaster.cli.access import open_site, read_password
from quartermaster.cli.options import Data, Database, Json
from quartermaster.cli.output import print_json, print_table

Name = Annotated[str, typer.Argument(help="The tenant's user name.")]
NewPasswordStdin = Annotated[
    bool, typer.Option("--password-stdin", help="Read the password from standard input.")
]


def add(
    name: Name,
    password_stdin: NewPasswordStdin = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Add a tenant."""
    from quartermaster.agreements.accounts import add_account

    with open_site(data, database, create=True) as site:
        add_account(site, name, read_password(password_stdin, confirm=True))
    _report(name, f"Added {name}.", as_json)


def passwd(
    name: Name,
    password_stdin: NewPasswordStdin = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Set a tenant's password."""
    from quartermaster.agreements.accounts import set_password

    with open_site(data, database) as site:
        set_password(site, name, read_password(password_stdin, confirm=True))
    _report(name, f"Changed the password of {name}.", as_json)


def list_(data: Data = None, database: Database = None, as_json: Json = False) -> None:
    """List the tenants."""
    from quartermaster.agreements.accounts import list_accounts

    with open_site(data, database) as site:
        accounts = list_accounts(site)
    if as_json:
        print_json(accounts)
    else:
        print_table(["User"], ([account.name] for account in accounts), empty="No users.")


def _report(name: str, sentence: str, as_json: bool) -> None:
    if as_json:
        print_json({"name": name})
    else:
        typer.echo(sentence)
