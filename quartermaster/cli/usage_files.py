"""The options of every command that reads usage files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

if TYPE_CHECKING:
    from quartermaster.forecast.history import History

_PANEL = "Reading usage files"

UsageFiles = Annotated[
    list[Path],
    Argument(
        metavar="USAGE...",
        help="CSV, Bitbrains files, sacct output or Prometheus JSON, or a folder of them.",
    ),
]
DayFirst = Annotated[
    bool | None,
    Option(
        "--day-first/--month-first",
        help="How to read 01/02/2024, if the file leaves it open.",
        show_default=False,
        rich_help_panel=_PANEL,
    ),
]
DecimalComma = Annotated[
    bool | None,
    Option(
        "--decimal-comma/--decimal-point",
        help="How to read 1,234, if the file leaves it open.",
        show_default=False,
        rich_help_panel=_PANEL,
    ),
]
ByUser = Annotated[
    bool, Option("--by-user", help="sacct: add up by user, not account.", rich_help_panel=_PANEL)
]
Nodes = Annotated[
    bool, Option("--nodes", help="sacct: count nodes, not CPUs.", rich_help_panel=_PANEL)
]


def load_usage(
    paths: list[Path],
    *,
    time_zone: str | None = None,
    day_first: bool | None = None,
    decimal_comma: bool | None = None,
    by_user: bool = False,
    nodes: bool = False,
) -> "History":
    """Progress and notices go to standard error, so that a command's output stays clean."""
    from rich.console import Console
    from rich.progress import Progress

    from quartermaster.forecast.readers import read_usage

    console = Console(stderr=True)
    notices: list[str] = []
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Reading usage", total=1)
        history = read_usage(
            paths,
            time_zone=time_zone,
            day_first=day_first,
            decimal_comma=decimal_comma,
            by_user=by_user,
            nodes=nodes,
            notify=notices.append,
            progress=lambda share: bar.update(task, completed=share),
        )
    for notice in notices:
        echo(f"Note: {notice}", err=True)
    return history
