"""The `quartermaster` command.

Modules that declare commands import the rest inside them, so that `--help` answers at once.
"""

import io
import sys
from collections.abc import Callable

import typer

from quartermaster.cli import booking, demo, operating, reading, users
from quartermaster.cli.failures import reporting_failures

_Command = Callable[..., object]
_PANELS: dict[str, list[_Command]] = {
    "Try it": [demo.demo],
    "Book capacity": [booking.reserve, booking.renew, booking.cancel],
    "Look things up": [reading.pools, reading.list_, reading.show],
    "Run a site": [operating.serve, operating.apply],
}


def _add(group: typer.Typer, commands: list[_Command], panel: str | None = None) -> None:
    for command in commands:
        name = command.__name__.rstrip("_")
        group.command(name, rich_help_panel=panel)(reporting_failures(command))


def application() -> typer.Typer:
    app = typer.Typer(
        help="Probabilistic capacity reservations over WS-Agreement.",
        no_args_is_help=True,
        add_completion=False,
        # Those tracebacks can show local variables, and so passwords.
        pretty_exceptions_enable=False,
    )
    for panel, commands in _PANELS.items():
        _add(app, commands, panel)
    user = typer.Typer(help="Manage the tenants' accounts.", no_args_is_help=True)
    _add(user, [users.add, users.passwd, users.list_])
    app.add_typer(user, name="user", rich_help_panel="Run a site")
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not hide a booking that was made.
        sys.stdout.reconfigure(errors="backslashreplace")
    application()(prog_name="quartermaster")
