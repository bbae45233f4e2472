"""The `quartermaster` command.

Modules that declare commands import the rest inside them, so that `--help` answers at once.
"""

import io
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from quartermaster.cli.login import Login
from quartermaster.cli.operator import (
    apply,
    approvals,
    backups,
    billing,
    glue,
    keys,
    maintenance,
    serve,
    sharing,
    status,
    users,
)
from quartermaster.cli.options import with_flags
from quartermaster.cli.output import reporting_failures
from quartermaster.cli.tenant import (
    account,
    booking,
    delivery,
    experts,
    listing,
    quotes,
    receipts,
    report,
    tickets,
    usage,
)
from quartermaster.cli.tools import conformance, demo, forecasting, profile, simulate
from quartermaster.cli.usage_files import UsageReader

_Command = Callable[..., object]
# By the name of the parameter that gets them.
_FLAG_GROUPS = {"login": Login, "reader": UsageReader}


@dataclass(frozen=True)
class _Group:
    name: str
    about: str
    commands: "list[_Command | _Group]"


_TICKET = _Group(
    "ticket", "Take a signed offer to its site.", [tickets.get, tickets.show, tickets.redeem]
)
_USAGE = _Group(
    "usage",
    "Report usage, and compare it with the agreements.",
    [usage.report, usage.show, usage.correct, usage.shares],
)
_USER = _Group(
    "user",
    "Manage accounts, their roles and their certificates.",
    [
        users.add,
        users.list_,
        users.role,
        users.disable,
        users.enable,
        users.passwd,
        users.trust,
        users.revoke,
    ],
)
_KEY = _Group("key", "Manage the key with which the site signs.", [keys.show, keys.rotate])
_MAINTENANCE = _Group(
    "maintenance",
    "Take capacity out of use for a while.",
    [maintenance.plan, maintenance.list_, maintenance.cancel],
)
_SHARING = _Group(
    "sharing",
    "Check usage SLAs and quotas against use.",
    [sharing.import_, sharing.report, sharing.infer],
)
_BANK = _Group(
    "bank",
    "Fund tenants, and read their statements.",
    [billing.balances, billing.deposit, billing.withdraw, billing.statement],
)
_GLUE = _Group("glue", "Import and publish pools as GLUE.", [glue.import_, glue.export, glue.find])

# Every command, by who needs it and when.
_COMMANDS: dict[str, dict[str, list[_Command | _Group]]] = {
    "Anyone": {
        "Take a first look": [demo.demo],
        "Learn from usage": [profile.profile, forecasting.backtest, forecasting.size],
        "Try a policy": [simulate.simulate],
        "Check": [receipts.verify, quotes.template, conformance.conformance],
    },
    "Tenants (with --url and --user)": {
        "Ask": [listing.pools, quotes.availability, quotes.quote, experts.advise],
        "Book": [booking.reserve, account.bid, _TICKET],
        "Look up": [listing.list_, listing.show, receipts.receipt],
        "Change": [booking.change, booking.renew, booking.cancel],
        "Use": [experts.script, delivery.acquire, delivery.release, _USAGE],
        "Keep track": [
            report.report,
            account.entitlements,
            account.balance,
            delivery.subscribe,
            delivery.unsubscribe,
        ],
    },
    "Operators (with --data or --database, as for pools, list, show and report)": {
        "Set up": [apply.apply, _USER, serve.serve, _KEY, _GLUE],
        "Decide": [approvals.approve, approvals.reject, _MAINTENANCE],
        "Watch": [status.audit, status.enforcement, _SHARING, status.peers],
        "Bill": [billing.export, _BANK],
        "Keep": [backups.backup, backups.restore, backups.purge],
    },
}


class _Overview(TyperGroup):
    """Help that gives only names, since a line for each command would overflow a screen."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        for audience, tasks in _COMMANDS.items():
            with formatter.section(audience):
                formatter.write_dl(
                    [(task, ", ".join(map(_name, commands))) for task, commands in tasks.items()]
                )
        self.format_epilog(ctx, formatter)


class _AmountCommand(TyperCommand):
    """Reads `-5` as an amount, which the command then refuses, and not as an unknown flag."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.ignore_unknown_options = any(re.match(r"-[\d.]", word) for word in args)
        return super().parse_args(ctx, args)


def _name(command: _Command | _Group) -> str:
    return command.name if isinstance(command, _Group) else command.__name__.rstrip("_")


def _add(app: typer.Typer, commands: list[_Command | _Group]) -> None:
    for command in commands:
        if isinstance(command, _Group):
            group = typer.Typer(help=command.about, no_args_is_help=True)
            _add(group, command.commands)
            app.add_typer(group, name=command.name)
            continue
        run, parameters = command, signature(command).parameters
        for name, make in _FLAG_GROUPS.items():
            if name in parameters:
                run = with_flags(run, name, signature(make).parameters, make)
        kind = _AmountCommand if "amount" in parameters else TyperCommand
        app.command(_name(command), cls=kind)(reporting_failures(run))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"quartermaster {version('quartermaster')}")
        raise typer.Exit


def _global_flags(
    version: Annotated[bool, typer.Option("--version", callback=_print_version)] = False,
) -> None:
    """Declare the flags that come before any command."""


def application(words: Sequence[str] = ()) -> typer.Typer:
    """Build the command line. If `words` start with a command, declare only that, for speed."""
    app = typer.Typer(
        # A callback also keeps it a group when it has only one command.
        callback=_global_flags,
        cls=_Overview,
        help="Probabilistic capacity reservations over WS-Agreement.",
        epilog="For what a command does, and its flags: quartermaster COMMAND --help\n\n"
        "For the version: quartermaster --version",
        no_args_is_help=True,
        add_completion=False,
        # Those tracebacks can show local variables, and so passwords.
        pretty_exceptions_enable=False,
    )
    every = [each for tasks in _COMMANDS.values() for some in tasks.values() for each in some]
    _add(app, [each for each in every if _name(each) in words[:1]] or every)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not hide a booking that was made.
        sys.stdout.reconfigure(errors="backslashreplace")
    application(sys.argv[1:])(prog_name="quartermaster")
