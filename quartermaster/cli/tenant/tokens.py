"""The `token` commands."""

from datetime import UTC, datetime
from typing import Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.login import Login
from quartermaster.cli.options import Json
from quartermaster.cli.output import print_json, print_result, print_table, utc_text, visible
from quartermaster.formats.parsing.times import parse_length
from quartermaster.model.tokens import Token

Name = Annotated[str, Argument(help="Your name for the token, like ci.")]


def create(
    name: Name,
    read_only: Annotated[bool, Option("--read-only", help="It can change nothing.")] = False,
    expires: Annotated[
        str | None, Option(metavar="LENGTH", help="Like 12h or 365d. By default, 90d.")
    ] = None,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Make a token, and show it once. With --project, it acts for that project alone."""
    lifetime = None if expires is None else parse_length(expires, "--expires")
    with login.connect() as client:
        made = client.create_token(name, read_only=read_only, expires=lifetime)
    print_result(made, visible(made.token), as_json)
    if not as_json:
        scope = f' It acts only for the project "{visible(made.project)}".' if made.project else ""
        typer.echo(
            "Copy the token now: it is shown only once. To use it, set QUARTERMASTER_TOKEN.\n"
            f"It expires at {utc_text(made.expires_at)}.{scope}",
            err=True,
        )


def list_(*, login: Login, as_json: Json = False) -> None:
    """List your tokens, without their secrets."""
    with login.connect() as client:
        print_tokens(client.tokens(), "You have no tokens.", as_json)


def print_tokens(found: list[Token], empty: str, as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    rows = (
        [
            visible(each.name),
            "read-only" if each.read_only else "read and write",
            visible(each.project or "any"),
            utc_text(each.created_at),
            utc_text(each.expires_at) + " (expired)" * (each.expires_at <= datetime.now(UTC)),
        ]
        for each in found
    )
    print_table(["Name", "Access", "Project", "Made", "Expires"], rows, empty=empty)


def revoke(name: Name, *, login: Login, as_json: Json = False) -> None:
    """End a token at once, and those that were made with it."""
    with login.connect() as client:
        client.revoke_token(name)
    print_result({"name": name, "revoked": True}, f'Revoked the token "{name}".', as_json)
