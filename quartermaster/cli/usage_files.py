"""How usage files are read. A command gets these flags by a parameter named `reader`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from quartermaster.cli.options import TimeZone
from quartermaster.cli.output import print_note

if TYPE_CHECKING:
    from quartermaster.forecast.history import History

UsageFiles = Annotated[
    list[Path],
    Argument(
        metavar="USAGE...",
        help="CSV, Bitbrains files, sacct output, SWF or Prometheus JSON, or a folder of them.",
    ),
]


def _flag(names: str, explanation: str) -> Any:
    return Option(
        names, help=explanation, show_default=False, rich_help_panel="Reading usage files"
    )


@dataclass(frozen=True)
class UsageReader:
    time_zone: TimeZone = None
    day_first: Annotated[
        bool | None,
        _flag("--day-first/--month-first", "How to read 01/02/2024, if the file leaves it open."),
    ] = None
    decimal_comma: Annotated[
        bool | None,
        _flag("--decimal-comma/--decimal-point", "How to read 1,234, if the file leaves it open."),
    ] = None
    by_user: Annotated[bool, _flag("--by-user", "sacct: add up by user, not account.")] = False
    nodes: Annotated[bool, _flag("--nodes", "sacct: count nodes, not CPUs.")] = False
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Use only this column. Can be repeated.",
            rich_help_panel="Reading usage files",
        ),
    ] = None

    def read(self, paths: list[Path], *, added_up: bool = True) -> "History":
        """Read the files. Progress and notes go to standard error, to keep the output clean."""
        from rich.console import Console
        from rich.progress import Progress

        from quartermaster.formats.usage_files import read_usage

        console = Console(stderr=True)
        notices: list[str] = []
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Reading usage", total=1)
            history = read_usage(
                paths,
                time_zone=self.time_zone,
                day_first=self.day_first,
                decimal_comma=self.decimal_comma,
                by_user=self.by_user,
                nodes=self.nodes,
                columns=self.column or (),
                added_up=added_up,
                notify=notices.append,
                progress=lambda share: bar.update(task, completed=share),
            )
        for notice in notices:
            print_note(notice)
        return history
