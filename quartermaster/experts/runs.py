"""Read past runs from a CSV file or from sacct's output."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from quartermaster.experts import run_table
from quartermaster.formats.usage_files.numbers import Floats, Numbers
from quartermaster.formats.usage_files.sources import ReadContext, Source
from quartermaster.formats.usage_files.tables import Row, Table, key_of
from quartermaster.model import limits
from quartermaster.model.errors import InvalidRequest, did_you_mean

_MAX_LINES = 20_000
_PROGRAMS = ("model", "application", "app", "program", "code")
_FINISHED = ("", "completed", "complete", "cd", "done", "finished", "ok", "success", "succeeded")
_SUMMARIES = ("total", "totals", "grandtotal", "subtotal", "sum", "average", "mean")


@dataclass(frozen=True)
class Runs:
    # None if the table has no such column.
    sizes: Floats | None
    amounts: Floats
    seconds: Floats
    units: str
    # How many runs failed or lack a value.
    left_out: int


def read_runs(
    path: Path, where: Mapping[str, str], units: str | None, decimal_comma: bool | None
) -> Runs:
    """Read the finished runs that have the values in `where`, which is keyed by heading."""
    source = Source.open(path, ReadContext(None, None, decimal_comma, lambda share: None), 0, 1)
    table = run_table.find_runs(source)
    if table.line_count > _MAX_LINES:
        raise InvalidRequest(
            f"{path} has more than {_MAX_LINES:,} lines, which is the limit. Keep the latest runs."
        )
    amounts = run_table.amount_columns(table.headings)
    units = units or next(iter(amounts))
    if units not in amounts:
        raise InvalidRequest(f"{path} counts {' and '.join(amounts)}, not {units!r:.80}.")
    size = run_table.column(table.headings, run_table.SIZES)
    rows = _selected(table, where)
    finished = _finished(table, rows)
    values = _values(table, finished, [amounts[units], *([] if size is None else [size])])
    values = values[~np.isnan(values).any(axis=1)]
    sizes = None if size is None else values[:, 2]
    return Runs(sizes, values[:, 1], values[:, 0], units, len(rows) - len(values))


def _selected(table: Table, where: Mapping[str, str]) -> list[Row]:
    job = run_table.column(table.headings, ("jobid", "jobidraw"))
    rows = [
        (line, cells)
        for line, cells in table.rows()
        # sacct lists the steps of job 7 again as 7.batch and 7.0.
        if key_of(cells[0]) not in _SUMMARIES and (job is None or "." not in cells[job])
    ]
    for heading, value in where.items():
        if (index := run_table.column(table.headings, [key_of(heading)])) is None:
            known = ["size", "units", "decimal", *table.headings]
            raise InvalidRequest(
                f"{heading!r:.80} is neither a setting nor a column of {table.source.path}."
                f"{did_you_mean(heading[:80], known)}"
            )
        present = _words(rows, index)
        rows = [row for row in rows if _word(row[1][index]) == _word(value)]
        if not rows:
            raise InvalidRequest(
                f"No run has {heading} {value!r:.80}. "
                f"There are: {', '.join(present) or 'none':.300}."
            )
    program = run_table.column(table.headings, _PROGRAMS)
    if program is not None and len(present := _words(rows, program)) > 1:
        raise InvalidRequest(
            f"{table.source.path} has runs of {', '.join(present):.300}. "
            f"Say which, like {key_of(table.headings[program])}={present[-1]:.80}."
        )
    return rows


def _word(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".")


def _words(rows: list[Row], index: int) -> list[str]:
    return sorted({_word(cells[index]) for _, cells in rows} - {""})


def _finished(table: Table, rows: list[Row]) -> list[Row]:
    """Drop the runs that were cut short, since their full run time is unknown."""
    state = run_table.column(table.headings, ("state", "status"))
    return [row for row in rows if state is None or _word(row[1][state]) in _FINISHED]


def _values(table: Table, rows: list[Row], others: list[int]) -> Floats:
    """Return each row's seconds and its `others` columns, with NaN for an empty cell."""
    time, unit = run_table.time_column(table.headings) or (0, None)
    heading, fault = table.headings[time], table.source.fault
    cells, scales = [], []
    for line, row in rows:
        number, scale = run_table.split_time(row[time], unit)
        if ":" in number or (scale is None and any(map(str.isdigit, number))):
            raise fault(
                line,
                f"the units of {number!r:.80} are not clear. Write times like 1:30:00 or 90m, "
                f'or numbers under a heading like "{key_of(heading)} (s)" or "minutes".',
            )
        cells += [*row[:time], number, *row[time + 1 :]]
        scales.append(scale or 0)
    try:
        values = Numbers(table, [time, *others]).read([line for line, _ in rows], cells)
    except InvalidRequest as problem:
        # What the commands on usage take as flags is a setting here.
        raise InvalidRequest(str(problem).replace("--decimal-", "decimal=")) from None
    values[:, 0] *= scales
    for (line, _), row_values in zip(rows, values, strict=True):
        if (row_values < 1 / limits.VALUE).any() or (row_values > limits.VALUE).any():
            raise fault(line, "a value is 0 or far too large. Correct it, or empty its cell.")
        if row_values[1] % 1 > 0:
            raise fault(line, f"{table.headings[others[0]]} must be a whole number.")
    return values
