"""CSV in which text stays text when a spreadsheet opens it. A tenant's statement as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import fields
from decimal import Decimal
from itertools import chain

from quartermaster.model.billing.money import StatementLine
from quartermaster.model.time.text import format_time

Cell = str | float | Decimal | None

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_lines(rows: Iterable[Iterable[Cell]]) -> Iterator[str]:
    """Text is always in quotes, and has an apostrophe before it if it looks like a formula."""
    for row in rows:
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_disarmed, row))
        yield line.getvalue()


def _disarmed(cell: Cell) -> Cell:
    looks_like_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if looks_like_formula else cell


def statement_csv(lines: Iterable[StatementLine]) -> Iterator[str]:
    rows = ((vars(line) | {"at": format_time(line.at)}).values() for line in lines)
    return csv_lines(chain([[field.name for field in fields(StatementLine)]], rows))
