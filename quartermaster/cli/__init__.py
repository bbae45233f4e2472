"""The `quartermaster` command.

Only the module of the command that runs is loaded. It imports what is heavy inside its commands.
"""

import atexit
import gc
import io
import re
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature
from pkgutil import resolve_name
from typing import Annotated, Any

import typer

from quartermaster.cli.quick_parsing import QuickCommand, QuickGroup

# A function, as "module:name" below this package.
_Command = str
# By the name of the parameter that gets them.
_FLAG_GROUPS = {"login": "login:Login", "reader": "usage_files:UsageReader"}


@dataclass(frozen=True)
class _Group:
    name: str
    about: str
    commands: "list[_Command | _Group]"


_TICKET = _Group(
    "ticket",
    "Take a signed offer to its site.",
    ["tenant.tickets:get", "tenant.tickets:show", "tenant.tickets:redeem"],
)
_USAGE = _Group(
    "usage",
    "Report usage, and compare it with the agreements.",
    ["tenant.usage:report", "tenant.usage:show", "tenant.usage:correct", "tenant.usage:shares"],
)
_USER = _Group(
    "user",
    "Manage accounts, their roles and their certificates.",
    [
        "operator.users:add",
        "operator.users:list_",
        "operator.users:role",
        "operator.users:projects_only",
        "operator.users:tokens",
        "operator.users:notices",
        "operator.users:disable",
        "operator.users:enable",
        "operator.users:passwd",
        "operator.users:trust",
        "operator.users:revoke",
    ],
)
_PROJECT = _Group(
    "project",
    "Manage projects and their members.",
    [
        "operator.projects:add",
        "operator.projects:join",
        "operator.projects:leave",
        "operator.projects:list_",
    ],
)
_TOKEN = _Group(
    "token",
    "Manage the tokens with which programs sign in for you.",
    ["tenant.tokens:create", "tenant.tokens:list_", "tenant.tokens:revoke"],
)
_KEY = _Group(
    "key",
    "Manage the key with which the site signs.",
    ["operator.keys:show", "operator.keys:rotate"],
)
_MAINTENANCE = _Group(
    "maintenance",
    "Take capacity out of use for a while.",
    ["operator.maintenance:plan", "operator.maintenance:list_", "operator.maintenance:cancel"],
)
_SHARING = _Group(
    "sharing",
    "Check usage SLAs and quotas against use.",
    ["operator.sharing:import_", "operator.sharing:report", "operator.sharing:infer"],
)
_BANK = _Group(
    "bank",
    "Fund tenants, and read their statements.",
    [
        "operator.billing:balances",
        "operator.billing:deposit",
        "operator.billing:withdraw",
        "operator.billing:statement",
    ],
)
_GLUE = _Group(
    "glue",
    "Import and publish pools as GLUE.",
    ["operator.glue:import_", "operator.glue:export", "operator.glue:find"],
)
_DISCOVER = _Group(
    "discover",
    "Print a cluster's pools for the site file.",
    ["operator.discover:slurm", "operator.discover:kubernetes"],
)

# Every command, by who needs it. In each group, the daily ones come first.
_COMMANDS: dict[str, dict[str, list[_Command | _Group]]] = {
    "Tenants (with --url, and --user or a token)": {
        "Every day": [
            "tenant.booking:reserve",
            "tenant.listing:list_",
            "tenant.listing:show",
            "tenant.booking:change",
            "tenant.booking:renew",
            "tenant.booking:cancel",
        ],
        "Ask first": [
            "tenant.listing:pools",
            "tenant.quotes:availability",
            "tenant.quotes:quote",
            "tenant.experts:advise",
        ],
        "Use": [
            "tenant.experts:script",
            "tenant.delivery:acquire",
            "tenant.delivery:release",
            _USAGE,
        ],
        "Keep track": [
            "tenant.account:balance",
            "tenant.account:entitlements",
            "tenant.report:report",
            "tenant.receipts:receipt",
        ],
        "Your account": [
            _TOKEN,
            "tenant.notices:notices",
            "tenant.delivery:subscribe",
            "tenant.delivery:unsubscribe",
        ],
        "Book otherwise": ["tenant.account:bid", _TICKET],
    },
    "Operators (with --data or --database, as for pools, list, show and report)": {
        "Decide": ["operator.approvals:approve", "operator.approvals:reject", _MAINTENANCE],
        "Watch": [
            "operator.status:audit",
            "operator.status:enforcement",
            _SHARING,
            "operator.status:peers",
        ],
        "People": [_USER, _PROJECT],
        "Bill": ["operator.billing:export", _BANK],
        "Set up": [_DISCOVER, "operator.apply:apply", "operator.serve:serve", _KEY, _GLUE],
        "Keep": ["operator.backups:backup", "operator.backups:restore", "operator.backups:purge"],
    },
    "Anyone": {
        "Take a first look": ["tools.demo:demo"],
        "Learn from usage": [
            "tools.profile:profile",
            "tools.forecasting:backtest",
            "tools.forecasting:size",
        ],
        "Try a policy": ["tools.simulate:simulate"],
        "Check": [
            "tenant.receipts:verify",
            "tenant.quotes:template",
            "tools.conformance:conformance",
        ],
    },
}


class _Overview(QuickGroup):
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


class _AmountCommand(QuickCommand):
    """Reads `-5` as an amount, which the command then refuses, and not as an unknown flag."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.ignore_unknown_options = any(re.match(r"-[\d.]", word) for word in args)
        return super().parse_args(ctx, args)


def _name(command: _Command | _Group) -> str:
    if isinstance(command, _Group):
        return command.name
    return command.partition(":")[2].rstrip("_").replace("_", "-")


def _add(app: typer.Typer, commands: list[_Command | _Group]) -> None:
    from quartermaster.cli.options import with_flags
    from quartermaster.cli.output import reporting_failures

    for command in commands:
        if isinstance(command, _Group):
            group = typer.Typer(cls=QuickGroup, help=command.about, no_args_is_help=True)
            _add(group, command.commands)
            app.add_typer(group, name=command.name)
            continue
        run = resolve_name(f"{__name__}.{command}")
        parameters = signature(run).parameters
        for name, flags in _FLAG_GROUPS.items():
            if name in parameters:
                make = resolve_name(f"{__name__}.{flags}")
                run = with_flags(run, name, signature(make).parameters, make)
        kind = _AmountCommand if "amount" in parameters else QuickCommand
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
        # A paragraph that starts with \b is not wrapped, so the path stays whole.
        "\b\nFor the version: quartermaster --version\n"
        f"For the manual and its examples: {sysconfig.get_path('data')}/share/quartermaster",
        no_args_is_help=True,
        add_completion=False,
        # Those tracebacks can show local variables, and so passwords.
        pretty_exceptions_enable=False,
    )
    every = [each for tasks in _COMMANDS.values() for some in tasks.values() for each in some]
    # The overview gives only names.
    if list(words) not in (["--help"], ["--version"]):
        _add(app, [each for each in every if _name(each) in words[:1]] or every)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not hide a booking that was made.
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.argv[1:2] != ["serve"]:
        # Loading modules makes no garbage, and what is left at the end needs no collecting.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    application(sys.argv[1:])(prog_name="quartermaster")
