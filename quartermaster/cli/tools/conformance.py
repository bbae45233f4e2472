"""The command that checks an endpoint against the standards."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.access import tenant_password
from quartermaster.cli.options import Json, PasswordStdin, User
from quartermaster.cli.output import BAD_INPUT, REFUSED, print_json, print_table
from quartermaster.model.errors import InvalidRequest


def conformance(
    url: Annotated[str, Argument(metavar="URL", help="The address of a WS-Agreement factory.")],
    user: User = None,
    password_stdin: PasswordStdin = False,
    tls_ca: Annotated[
        Path | None,
        Option(
            metavar="PEM",
            envvar="QUARTERMASTER_TLS_CA",
            exists=True,
            dir_okay=False,
            help="The CA of the server's TLS certificate.",
        ),
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    as_json: Json = False,
) -> None:
    """Check a WS-Agreement factory against the standards. Books one agreement, and ends it."""
    from quartermaster.conformance.endpoint import FactoryEndpoint
    from quartermaster.conformance.results import as_junit
    from quartermaster.conformance.runner import check_factory

    results = check_factory(FactoryEndpoint(url, _credentials(user, password_stdin), tls_ca))
    counts = Counter(result.outcome for result in results)
    if as_json:
        print_json(results)
    else:
        rows = ((r.outcome, r.rule, r.source, r.detail) for r in results)
        print_table(("Result", "Rule", "Source", "Detail"), rows)
        typer.echo(f"{counts['pass']} passed, {counts['fail']} failed, {counts['skipped']} skipped")
    if junit is not None:
        try:
            junit.write_bytes(as_junit(results))
        except OSError as error:
            typer.echo(f"Error: {junit} cannot be written: {error.strerror}.", err=True)
            raise typer.Exit(BAD_INPUT) from None
    if counts["fail"]:
        raise typer.Exit(REFUSED)


def _credentials(user: str | None, password_stdin: bool) -> tuple[str, str] | None:
    """Return the user and password, or None if no user is given."""
    if not (user := user or os.environ.get("QUARTERMASTER_USER")):
        if password_stdin:
            raise InvalidRequest("A password needs its account. Give --user.")
        return None
    return user, tenant_password(password_stdin)
