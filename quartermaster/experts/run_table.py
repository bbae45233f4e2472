"""Find the header and columns of a table of past runs, and parse its run times."""

import csv
import re
from collections.abc import Sequence
from itertools import islice

from quartermaster.formats.usage_files.sources import Source
from quartermaster.formats.usage_files.tables import Table, key_of
from quartermaster.model.errors import InvalidRequest

# Headings as `key_of` gives them. Of several in one table, the first here counts.
AMOUNTS = {
    "nodes": ("nodes", "nnodes", "allocnodes", "numnodes", "nodecount"),
    "cores": ("cores", "cpus", "ncpus", "alloccpus", "tasks", "ntasks", "ranks", "processes"),
}
SIZES = ("size", "problemsize", "meshsize", "cells", "elements", "points", "atoms", "mesh")

_TIMES = ("runtime", "elapsed", "elapsedtime", "walltime", "wallclock", "duration", "time", "")
_SECONDS_IN = {
    word: seconds
    for seconds, words in {
        0.001: "ms",
        1: "s sec secs second seconds raw",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
    }.items()
    for word in words.split()
}
_TIME_HEADING = re.compile(rf"({'|'.join(_TIMES)})(?:in)?({'|'.join(_SECONDS_IN)})?(?:d*h+mmss)?")
_CLOCK = re.compile(r"(?:(\d{1,5})(?:-| days?,? ))?(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_SEVERAL_UNITS = re.compile(
    r"(?:(\d{1,5})d)?(?:(\d{1,6})h)?(?:(\d{1,6})m(?:in)?)?(?:(\d+\.?\d*)s)?"
)
_ONE_UNIT = re.compile(rf"([\d.,' ]+?) ?({'|'.join(_SECONDS_IN)})")
_TITLE_LINES = 50


def find_runs(source: Source) -> Table:
    for line, text in enumerate(islice(source.text(), _TITLE_LINES), 1):
        for separator in ",;\t| ":
            opening = text[: csv.field_size_limit()].lstrip("# ").rstrip(f"{separator} \n")
            cells = next(csv.reader([opening], delimiter=separator, skipinitialspace=True))
            headings = [cell.strip() for cell in cells]
            # With spaces, a title like "Run time on 8 nodes" would pass for the header.
            words = separator == " " and not all(map(_is_known, headings))
            if not words and amount_columns(headings) and time_column(headings):
                return Table(source, line, headings, separator)
    raise InvalidRequest(
        f"{source.path} has no header that names nodes (or cores) and a run time. "
        'Give it one like "size,nodes,seconds".'
    )


def _is_known(heading: str) -> bool:
    return key_of(heading) in SIZES or bool(amount_columns([heading]) or time_column([heading]))


def column(headings: Sequence[str], names: Sequence[str]) -> int | None:
    keys = [key_of(heading).removeprefix("numberof") for heading in headings]
    return next((keys.index(name) for name in names if name in keys), None)


def amount_columns(headings: Sequence[str]) -> dict[str, int]:
    """Return the index of each column that counts nodes or cores, by its units."""
    found = {units: column(headings, names) for units, names in AMOUNTS.items()}
    return {units: index for units, index in found.items() if index is not None}


def time_column(headings: Sequence[str]) -> tuple[int, float | None] | None:
    """Return the run-time column's index, and the seconds in the unit that its heading names."""
    found = []
    for index, heading in enumerate(headings):
        match = _TIME_HEADING.fullmatch(re.sub(r"[\W_]", "", heading.lower()))
        # A column called "m" or "d" is more likely a parameter of the model.
        if match and (match[1] or len(match[2] or "") > 3):
            found.append((_TIMES.index(match[1]), index, _SECONDS_IN.get(match[2])))
    return min(found)[1:] if found else None


def split_time(cell: str, unit: float | None) -> tuple[str, float | None]:
    """Split a cell into an unparsed number and the seconds in its unit, if that is known."""
    text = " ".join(cell.lower().split())
    if match := _ONE_UNIT.fullmatch(text):
        return match[1], _SECONDS_IN[match[2]]
    if text and (
        match := _CLOCK.fullmatch(text) or _SEVERAL_UNITS.fullmatch(text.replace(" ", ""))
    ):
        days, hours, minutes, seconds = (float(n.replace(",", ".")) for n in match.groups("0"))
        return "1", ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return cell, unit
