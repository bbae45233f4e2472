"""Write CSV in which text stays text when a spreadsheet opens it."""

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
    """Yield a line for each row. Text is quoted, with an apostrophe before any formula."""
    for row in rows:
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_escape_formula, row))
        yield line.getvalue()


def _escape_formula(cell: Cell) -> Cell:
    looks_like_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if looks_like_formula else cell


def statement_csv(lines: Iterable[StatementLine]) -> Iterator[str]:
    rows = ((vars(line) | {"at": format_time(line.at)}).values() for line in lines)
    return csv_lines(chain([[field.name for field in fields(StatementLine)]], rows))
