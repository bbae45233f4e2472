"""Find the header and separator of a CSV or fixed-width table, and iterate over its rows."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from quartermaster.formats.usage_files import sources
from quartermaster.formats.usage_files.sources import Source
from quartermaster.model.errors import InvalidRequest

Row = tuple[int, list[str]]

_SEPARATORS = ",;\t| "
_TITLE_LINES = 50
_BATCH_CELLS = 50_000
_TIME_HEADING = re.compile(
    r"(sample|start|event|unix|epoch|utc|local)?"
    r"(time|timestamp|datetime|date|day|ts|epoch|when)(utc|gmt|local|s|ms|seconds)?"
)
_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d+|\d:\d\d|^\d{9,}")
# sacct draws this under the headings of its fixed-width table.
_RULER = re.compile(r"\s*-+( +-+)+\s*")


def key_of(heading: str) -> str:
    """Normalise a heading, so that `Time (UTC)` and `time` are equal."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", heading.lower())


def is_time_heading(heading: str) -> bool:
    return bool(_TIME_HEADING.fullmatch(key_of(heading)))


def is_job_heading(heading: str) -> bool:
    return key_of(heading) in ("jobid", "jobidraw")


@dataclass(frozen=True)
class Table:
    source: Source
    header_line: int
    headings: list[str]
    # For a fixed-width table, where each column lies.
    separator: str | list[slice]

    @cached_property
    def keys(self) -> list[str]:
        return [key_of(heading) for heading in self.headings]

    @cached_property
    def line_count(self) -> int:
        return max(self.source.data.count(b"\n"), self.source.data.count(b"\r"), 1)

    def rows(self) -> Iterator[Row]:
        """Yield each row's line number and a cell for each heading. Skip blanks and comments."""
        width, first = len(self.headings), self.headings[0]
        for line, cells in self._split():
            opening = cells[0].strip() if cells else ""
            # Most rows open with a time or a job, and need no closer look.
            if not opening[:1].isdigit() or opening == first:
                if opening.startswith(("#", "```")) or not "".join(cells).strip("- \t\x1a"):
                    continue
                # Files that were joined end to end repeat the header.
                if opening.lstrip("\ufeff") == first and _trimmed(cells)[1:] == self.headings[1:]:
                    continue
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise self.source.fault(
                        line,
                        f"there are {len(cells)} cells under {width} headings. Give each column "
                        "a heading, and put quotes around a cell that holds the separator.",
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            yield line, cells

    def batches(self) -> Iterator[tuple[list[int], list[str]]]:
        """Yield batches of rows, as their line numbers and one flat list of their cells."""
        lines: list[int] = []
        cells: list[str] = []
        for line, row in self.rows():
            lines.append(line)
            cells += row
            if len(cells) >= _BATCH_CELLS:
                yield lines, cells
                self.source.report(min(line / self.line_count, 1))
                lines, cells = [], []
        if lines:
            yield lines, cells

    def cells_in(self, columns: list[int]) -> Iterator[str]:
        return (cells[column] for _, cells in self.rows() for column in columns)

    def _split(self) -> Iterator[Row]:
        text = islice(self.source.text(), self.header_line, None)
        line = self.header_line
        if not isinstance(self.separator, str):
            for line, row in enumerate(text, self.header_line + 1):
                yield line, [row[span].strip() for span in self.separator]
            return
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                line = self.header_line + reader.line_num
                yield line, cells
        except csv.Error as cause:
            raise self.source.fault(
                line + 1, f"the row cannot be split ({cause}). Check its quotes."
            ) from None


def find_table(source: Source) -> Table:
    _check_line_lengths(source)
    head = list(islice(source.text(), _TITLE_LINES))
    table = _fixed_width(source, head) or _separated(source, head, _is_known)
    table = table or _separated(source, head, _is_above_times)
    if table is None:
        raise InvalidRequest(
            f"{source.path} has no header that names a time column. Give it one like "
            '"time,vm1,vm2" or "time,name,value", or give sacct output with its header, '
            "or the JSON of a Prometheus range query."
        )
    sources.check_cells(table.line_count, f"{source.path} has room for at least")
    sources.check_names(len(table.headings) - 1, f"{source.path} has")
    return table


def _check_line_lengths(source: Source) -> None:
    data, size = source.data, sources.LINE_BYTES
    for start in range(0, len(data) - size, size):
        if all(data.find(end, start, start + size) < 0 for end in (b"\n", b"\r")):
            raise InvalidRequest(
                f"{source.path} has a line of more than {size // 2**20} MiB, which is the limit. "
                "Put each time on a line of its own."
            )


def _fixed_width(source: Source, head: list[str]) -> Table | None:
    for line, (header, ruler) in enumerate(pairwise(head), 1):
        if _RULER.fullmatch(ruler):
            spans = [slice(*dashes.span()) for dashes in re.finditer("-+", ruler)]
            headings = [header[span].strip() for span in spans]
            if _is_known(headings, []):
                return Table(source, line, headings, spans)
    return None


def _separated(
    source: Source, head: list[str], is_header: Callable[[list[str], list[str]], bool]
) -> Table | None:
    # Spaces come last, or a title like "Usage over time" would pass for the header.
    for separators in (_SEPARATORS[:-1], " "):
        for line, text in enumerate(head, 1):
            below = next((row for row in head[line:] if re.search(r"\w", row)), "")
            for separator in separators:
                headings, cells = _cells(text.lstrip("#"), separator), _cells(below, separator)
                fits = separator != " " or len(cells) == len(headings)
                if len(headings) > 1 and fits and is_header(headings, cells):
                    return Table(source, line, headings, separator)
    return None


def _is_known(headings: list[str], below: list[str]) -> bool:
    # A title like "Date,2024-01-02" names a time too.
    if any(_DATE.match(heading) for heading in headings[:2]):
        return False
    return any(is_time_heading(heading) or is_job_heading(heading) for heading in headings)


def _is_above_times(headings: list[str], below: list[str]) -> bool:
    """Whether the row below starts with a time, whatever its column is called."""
    return len(below) > 1 and bool(_DATE.search(below[0])) and not re.search(r"\d", headings[0])


def _cells(text: str, separator: str) -> list[str]:
    try:
        return _trimmed(next(csv.reader([text], delimiter=separator, skipinitialspace=True), []))
    except csv.Error:
        return []


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
