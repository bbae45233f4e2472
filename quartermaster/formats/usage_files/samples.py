"""Read wide CSV, with a column for each machine, and long CSV, with a row for each sample."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from quartermaster.formats.usage_files import sources
from quartermaster.formats.usage_files.grid import FileSeries
from quartermaster.formats.usage_files.measures import is_measure
from quartermaster.formats.usage_files.numbers import NO_SAMPLE, Floats, Numbers
from quartermaster.formats.usage_files.sources import natural_order
from quartermaster.formats.usage_files.tables import Table, is_time_heading, key_of
from quartermaster.formats.usage_files.timestamps import Timestamps
from quartermaster.model.time.instants import Ints

_NAME_HEADING = re.compile(
    r"name|id|(machine|host|vm|node|server|instance|series|tenant|account|user|agreement|"
    r"service|pod|container|project|resource)(name|id)?"
)
_VALUE_HEADING = re.compile(
    r"value|amount|quantity|demand|load|util(i[sz]ation)?|usage|used|"
    r"(used)?(cpus?|vcpus?|cores|cpucores|nodes)(usage|used)?"
)
_TOTALS = ("total", "totals", "sum", "grandtotal")
_REMARKS = ("note", "notes", "remark", "remarks", "comment", "comments", "unit", "units")
_KEPT_SPELLINGS = 200_000
# A number in any spelling, perhaps with a unit, whether or not it can be read.
_AMOUNT = re.compile(
    r"(?i)[-+\u2212~<>$\u20ac\xa3'=(\s]*([.,]?\d[\d.,'\u2019_\s]*(e[-+]?\d+)?|inf)"
    r"(\s[^\W\d][\w/]*|[%\u20ac)]|[kmgtn]i?b?|(milli)?cores?|v?cpus?|[mg]hz)?"
)
_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}")
_ROWS_TO_JUDGE = 100_000
_MOST_LABELS = 50


def read(table: Table) -> list[FileSeries]:
    times = time_columns(table)
    # An unnamed column before the times is a data frame's row numbers.
    others = [
        column
        for column, heading in enumerate(table.headings)
        if column not in times and (heading or column > times[0])
    ]
    if not others:
        raise table.source.fault(table.header_line, "only times have a heading. Add the usage.")
    if long := _name_and_value(table, times, others):
        return _read_long(table, times, *long)
    return _read_wide(table, times, others)


def time_columns(table: Table) -> list[int]:
    """Find the time column, or a date column and a time-of-day column."""
    named = {key_of(h): column for column, h in enumerate(table.headings) if is_time_heading(h)}
    day = named.get("date", named.get("day"))
    if day is not None and "time" in named:
        clock = next(table.cells_in([named["time"]]), "")
        return [day, named["time"]] if re.match(r"\s*\d\d?:", clock) else [named["time"]]
    return [*named.values(), 0][:1]


def _name_and_value(table: Table, times: list[int], others: list[int]) -> tuple[int, int] | None:
    """Return the columns of names and of amounts if the table is long, and None if it is wide."""
    keys, chosen = table.keys, _chosen(table, others)
    others = [column for column in others if keys[column] not in _REMARKS or column in chosen]
    first = next(table.rows(), (0, table.headings))[1]
    worded = [column for column in others if _is_word(first[column])]
    worded = [column for column in worded[:_MOST_LABELS] if _holds_words(table, column)]
    rest = [column for column in others if column not in worded]
    names = [c for c in others if _NAME_HEADING.fullmatch(keys[c]) and c not in chosen]
    values = [c for c in rest if c in chosen] or [
        column for column in others if _VALUE_HEADING.fullmatch(keys[column])
    ]
    if len(worded) == 1 and (len(others) == 2 or not names):
        names, values = worded, [column for column in rest if column in chosen] or rest
    elif not values and set(names) & set(worded):
        values = [column for column in rest if column not in names]
    if not values:
        return None
    if set(names) & set(worded):
        names = [c for c in names if c in worded or keys[c] == "name"]
    elif not (names := [c for c in names if _numbers_are_names(table, times, c, bool(chosen))]):
        return None
    if not (values := [column for column in values if column not in names]):
        return None
    for columns, role in ((names, "name"), (values, "value")):
        columns[:] = [column for column in columns if keys[column] == role] or columns
        if len(columns) > 1:
            listed = " and ".join(f"{table.headings[column]!r:.80}" for column in columns[:6])
            option = ", or choose it with --column" if role == "value" else ""
            raise table.source.fault(
                table.header_line,
                f"{listed} can {'both' if len(columns) == 2 else 'all'} be the {role}. "
                f'Call the right one "{role}"{option}.',
            )
    return names[0], values[0]


def _chosen(table: Table, columns: list[int]) -> list[int]:
    wanted = set(table.source.reading.columns)
    return [column for column in columns if table.headings[column] in wanted]


def _numbers_are_names(table: Table, times: list[int], column: int, chosen: bool) -> bool:
    """Whether a column with a heading like "user", which starts with a number, holds names."""
    if table.keys[column].endswith(("name", "id")):
        return True
    first_at: dict[tuple[str, ...], str] = {}
    rows = shared = 0
    whole = True
    for _, cells in islice(table.rows(), _ROWS_TO_JUDGE):
        cell = cells[column].strip()
        whole &= cell.isdigit() or _is_word(cell) or cell.lower() in NO_SAMPLE
        shared += first_at.setdefault(tuple(cells[time] for time in times), cell) != cell
        rows += 1
    # Only a long table has several rows for one time.
    if 4 * shared > rows:
        return True
    if whole and rows and not chosen:
        raise table.source.fault(
            table.header_line,
            f"the numbers under {table.headings[column]!r:.80} can be names or amounts. If they "
            'are names, head the column "name". If not, choose the amounts with --column.',
        )
    return False


def _is_word(cell: str) -> bool:
    text = cell.strip().lower()
    return text not in NO_SAMPLE and bool(_ADDRESS.fullmatch(text) or not _AMOUNT.fullmatch(text))


def _holds_words(table: Table, column: int) -> bool:
    """Whether words fill the column, or the first was a slip in a column of numbers."""
    cells = list(islice(table.cells_in([column]), 1000))
    if _NAME_HEADING.fullmatch(table.keys[column]):
        return 2 * sum(map(_is_word, cells)) >= len(cells)
    return all(_is_word(cell) or cell.strip().lower() in NO_SAMPLE for cell in cells)


def _read_wide(table: Table, times: list[int], columns: list[int]) -> list[FileSeries]:
    headings, seen = table.headings, set()
    chosen = _chosen(table, columns)
    aside = [column for column in columns if table.keys[column] in _TOTALS + _REMARKS]
    alone = sum(bool(headings[column]) for column in columns) - len(aside) <= 1
    if chosen:
        columns = chosen
    elif len(aside) < len(columns):
        for column in aside:
            columns.remove(column)
            table.source.reading.note(f"The column {headings[column]!r:.80} was left out.")
    unnamed = [column for column in columns if not headings[column]]
    if unnamed and not any(map(str.strip, table.cells_in(unnamed))):
        columns = [column for column in columns if headings[column]]
    for column in columns:
        if not headings[column] or headings[column] in seen:
            raise table.source.fault(
                table.header_line,
                f"column {column + 1} is headed {headings[column]!r:.80}. "
                "Give each column a name of its own.",
            )
        seen.add(headings[column])
    names = [table.source.name(headings[column], table.header_line) for column in columns]
    lines, instants, values = read_columns(table, times, columns)
    return [
        FileSeries(
            name,
            table.source.path,
            instants,
            values[:, position],
            lines,
            anonymous=alone or is_measure(name),
        )
        for position, name in enumerate(names)
    ]


def read_columns(table: Table, times: list[int], columns: list[int]) -> tuple[Ints, Ints, Floats]:
    """Return the line number, instant and amounts of each row."""
    sources.check_cells(table.line_count * len(columns), f"{table.source.path} has")
    batches = [batch[1:] for batch in _batches(table, times, columns)]
    lines, instants, repeats, values = map(np.concatenate, zip(*batches, strict=True))
    return lines, _resolve_repeats(instants, repeats), values


def _read_long(table: Table, times: list[int], name: int, value: int) -> list[FileSeries]:
    codes: dict[str, int] = {}
    # A name is one name in any letter case, and keeps its first spelling.
    known: dict[str, tuple[int, str]] = {}
    pieces: list[list[np.ndarray]] = [[], [], [], [], []]
    for cells, lines, instants, repeats, values in _batches(table, times, [value]):
        texts = cells[name :: len(table.headings)]
        for text in [text for text in dict.fromkeys(texts) if text not in codes]:
            spelling = table.source.name(text, lines[texts.index(text)])
            codes[text] = known.setdefault(spelling.casefold(), (len(known), spelling))[0]
        sources.check_names(len(known), f"{table.source.path} has")
        owners = np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts))
        arrays: list[np.ndarray] = [owners, lines, instants, repeats, values]
        for piece, array in zip(pieces, arrays, strict=True):
            piece.append(array)
    table.source.close()
    owners, lines, instants, repeats, values = (np.concatenate(pieces.pop(0)) for _ in range(5))
    rows_of = np.split(np.argsort(owners, kind="stable"), np.bincount(owners).cumsum())
    heading = table.headings[value].lower()
    return [
        FileSeries(
            spelling,
            table.source.path,
            _resolve_repeats(instants[rows_of[code]], repeats[rows_of[code]]),
            values[rows_of[code], 0],
            lines[rows_of[code]],
            "cores" if "cores" in heading and "milli" not in heading else None,
            anonymous=is_measure(spelling),
            heading=table.headings[value],
        )
        for code, spelling in sorted(known.values(), key=lambda one: natural_order(one[1]))
    ]


def _batches(
    table: Table, times: list[int], columns: list[int]
) -> Iterator[tuple[list[str], Ints, Ints, Ints, Floats]]:
    """Yield cells, lines, instants, the time until each clock time repeats, and amounts."""
    timestamps, numbers = Timestamps(table, times), Numbers(table, columns)
    width = len(table.headings)
    parsed: dict[str, tuple[int, int]] = {}
    empty = True
    for lines, cells in table.batches():
        if key_of(cells[-width]) in _TOTALS and not any(map(str.isdigit, cells[times[0] - width])):
            lines, cells = lines[:-1], cells[:-width]
        texts = cells[times[0] :: width]
        if len(times) == 2:
            texts = list(map("{} {}".format, texts, cells[times[1] :: width]))
        if len(parsed) > _KEPT_SPELLINGS:
            parsed.clear()
        # From the end, so that each spelling keeps its first line.
        first_lines = dict(zip(reversed(texts), reversed(lines), strict=True))
        for text in sorted(first_lines.keys() - parsed.keys(), key=first_lines.__getitem__):
            parsed[text] = timestamps.instants_of(text, first_lines[text])
        both = np.fromiter(chain.from_iterable(map(parsed.__getitem__, texts)), np.int64)
        first, last = both.reshape(-1, 2).T
        empty = False
        amounts = numbers.read(lines, cells)
        yield cells, np.array(lines, np.int32), first.copy(), last - first, amounts
    if empty:
        raise table.source.fault(table.header_line, "no rows follow the header. Export it again.")


def _resolve_repeats(instants: Ints, repeats: Ints) -> Ints:
    """Move the second use of a clock time to its second occurrence, after clocks go back."""
    rows = np.flatnonzero(repeats)
    seen = set()
    for row in rows[::-1] if len(rows) and instants[0] > instants[-1] else rows:
        if instants[row] in seen:
            instants[row] += repeats[row]
        else:
            seen.add(instants[row])
    return instants
