"""Split the rows of sacct output, which neither quotes nor escapes a separator in a field."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import combinations_with_replacement, islice

from quartermaster.formats.usage_files.tables import Row, Table

_FREE_TEXT = re.compile(
    r"jobname|constraints|(admin|system)?comment|workdir|submitline|extra|container|wckey|"
    r"licenses|std(in|out|err)|nodelist|reqtres"
)
_TIME = re.compile(r"(?i).*\d[-/.:]\d.*|\d{9,}|unknown|none|n/a|")
_COUNT = re.compile(r"(?i)\d[\d.,]*k?")
_SHAPES = {
    **dict.fromkeys(("jobid", "jobidraw"), re.compile(r"\d\S*")),
    **dict.fromkeys(("submit", "start", "end", "elapsed"), _TIME),
    **dict.fromkeys(("alloccpus", "ncpus", "allocnodes", "nnodes"), _COUNT),
    **dict.fromkeys(("account", "user", "cluster", "state"), re.compile(r".*")),
    "alloctres": re.compile(r"(\S+=\S+)?"),
}
_MOST_READINGS = 1000


class JobTable(Table):
    """A table of jobs, where a surplus separator belongs to a field of free text."""

    @classmethod
    def of(cls, table: Table) -> "JobTable":
        return cls(table.source, table.header_line, table.headings, table.separator)

    def _split(self) -> Iterator[Row]:
        if not isinstance(self.separator, str):
            yield from super()._split()
            return
        start = self.keys.index("start") if "start" in self.keys else 0
        for line, cells in self._split_at_bars() if self.separator == "|" else super()._split():
            if len(cells) > self._width:
                yield line, self._rejoined(line, cells)
            elif 1 < len(cells) <= start and cells[0][:1].isdigit():
                raise self.source.fault(
                    line,
                    "the job's row ends before its Start. The file was cut, or a field holds a "
                    "line break. Run sacct again, without fields of free text such as Comment.",
                )
            else:
                yield line, cells

    def _split_at_bars(self) -> Iterator[Row]:
        lines = islice(self.source.text(), self.header_line, None)
        for line, text in enumerate(lines, self.header_line + 1):
            cells = text.rstrip("\n").split("|")
            # A spreadsheet's quotes enclose whole cells. Any others are part of a job's name.
            if '"' in text:
                with suppress(csv.Error):
                    quoted = next(csv.reader([text], delimiter="|", strict=True))
                    cells = quoted if len(quoted) >= len(self.headings) else cells
            yield line, cells

    @cached_property
    def _width(self) -> int:
        """The number of cells in the header, with the empty one that --parsable ends in."""
        header = next(islice(self.source.text(), self.header_line - 1, None))
        return max(header.count(str(self.separator)) + 1, len(self.headings))

    def _rejoined(self, line: int, cells: list[str]) -> list[str]:
        """Return the cells if only one way to give the surplus to free text fits the fields."""
        free = [column for column, key in enumerate(self.keys) if _FREE_TEXT.fullmatch(key)]
        shapes = {column: _SHAPES[key] for column, key in enumerate(self.keys) if key in _SHAPES}
        ways = combinations_with_replacement(free, len(cells) - self._width)
        readings = {}
        for way in islice(ways, _MOST_READINGS):
            row = [cells[c + sum(at < c for at in way)].strip() for c in range(len(self.keys))]
            if all(shape.fullmatch(row[column]) for column, shape in shapes.items()):
                readings[tuple(row[column] for column in shapes)] = row
        if len(readings) == 1 and next(ways, None) is None:
            return next(iter(readings.values()))
        if not readings and not "".join(cells[len(self.keys) :]).strip():
            return cells
        fields = " and ".join(self.headings[column] for column in free) or "fields of free text"
        raise self.source.fault(
            line,
            f"a field holds {self.separator!r}, so the job's columns cannot be told apart. "
            f"Run sacct again without {fields} in --format.",
        )
