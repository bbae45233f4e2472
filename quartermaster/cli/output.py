"""A command's output: tables, JSON, result files, and errors with their exit statuses."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, is_dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import wraps
from itertools import zip_longest
from pathlib import Path
from typing import TextIO

import typer

from quartermaster.model import errors
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.text import format_duration, format_time

# In a pipe no cell is folded, so that each row is one line.
_PIPE_WIDTH = 100_000

# Exit statuses. A usage error has that of bad input too.
REFUSED = 1
BAD_INPUT = 2
_STATUSES = {
    errors.InvalidRequest: BAD_INPUT,
    errors.InvalidSite: BAD_INPUT,
    errors.ResourceUnknown: BAD_INPUT,
    errors.BadSignature: 5,
    errors.NotAuthenticated: 3,
    errors.Unavailable: 4,
}


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, default=_to_json, indent=2))


def _to_json(value: object) -> object:
    if isinstance(value, datetime):
        return format_time(value)
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, Decimal):
        return str(value)
    if is_dataclass(value) and not isinstance(value, type):
        # How a price was computed is the site's own business.
        return asdict(value, dict_factory=lambda pairs: {k: v for k, v in pairs if k != "basis"})
    raise TypeError(f"{value!r} has no JSON form")


def print_result(value: object, text: str, as_json: bool) -> None:
    """Print the value as JSON for a program, or else the text for a person."""
    if as_json:
        print_json(value)
    else:
        typer.echo(text)


def print_note(notice: str) -> None:
    typer.echo(f"Note: {notice}", err=True)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, empty: str = "", err: bool = False
) -> None:
    stream, lines = sys.stderr if err else sys.stdout, [headings, *rows]
    if len(lines) == 1:
        typer.echo(empty, err=err)
        return
    widths = [max(map(len, column)) for column in zip_longest(*lines, fillvalue="")]
    width = sum(widths) + 2 * (len(widths) - 1)
    room = shutil.get_terminal_size().columns if stream.isatty() else _PIPE_WIDTH
    text = "".join(cell for line in lines for cell in line)
    if width > room or not (text.isascii() and text.isprintable() and "utf" in _encoding(stream)):
        _print_folded(headings, lines[1:], stream)
        return
    # The same layout without rich, which is slow to load and takes seconds for a long list.
    head, *body = ("  ".join(map(str.ljust, line, widths)).ljust(width) for line in lines)
    typer.echo("\n".join([typer.style(head, bold=True), "─" * width, *body]), err=err)


def _encoding(stream: TextIO) -> str:
    return (stream.encoding or "utf-8").lower()


def _print_folded(headings: Sequence[str], rows: Iterable[Sequence[str]], stream: TextIO) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in rows:
        # Text, so that brackets in a user's words are not read as markup.
        table.add_row(*map(Text, row))
    console = Console(file=stream, width=None if stream.isatty() else _PIPE_WIDTH)
    console.print(table)


def print_fields(fields: dict[str, str | None]) -> None:
    for label, value in fields.items():
        if value:
            typer.echo(f"{label:<12} {visible(value)}")


def visible(text: str) -> str:
    """Escape control characters, so that a user's text cannot add a row or steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def utc_text(time: datetime | None) -> str:
    if time is None:
        return "never"
    return f"{time.date()} {time.time().isoformat('seconds' if time.second else 'minutes')} UTC"


def check_results(results: dict[str, Path | None], inputs: Sequence[Path]) -> None:
    """Refuse output paths, given by flag, that would replace an input or one another."""
    taken = {path.resolve() for path in inputs}
    for flag, path in results.items():
        if path is None:
            continue
        place = path.resolve()
        if place in taken or (place.parent in taken and place.exists()):
            raise InvalidRequest(f"{flag} would overwrite {path}, which is in use. Name another.")
        if place.is_dir() or not place.parent.is_dir():
            raise InvalidRequest(f"{flag} {path} must name a file in a folder that exists.")
        taken.add(place)


def write_result(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as cause:
        raise InvalidRequest(f"{path} cannot be written: {cause.strerror}.") from None


def reporting_failures(command: Callable[..., object]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: object) -> None:
        try:
            command(**arguments)
        except errors.QuartermasterError as error:
            status = next((s for kind, s in _STATUSES.items() if isinstance(error, kind)), REFUSED)
            typer.echo(f"{'Refused' if status == REFUSED else 'Error'}: {error}", err=True)
            for hint in getattr(error, "__notes__", ()):
                typer.echo(hint, err=True)
            if arguments.get("as_json"):
                detail = {"shortfall": error.shortfall} if isinstance(error, NoCapacity) else {}
                # A site's refusal of our signature has the code of any refused sign-in.
                code = "BadSignature" if isinstance(error, errors.BadSignature) else error.code
                print_json({"error": code, "message": str(error), **detail})
            raise typer.Exit(status) from None

    return run
