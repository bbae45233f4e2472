"""Parse amounts, detecting whether their file uses a decimal point or comma."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from math import nan

import numpy as np
from numpy.typing import NDArray

from quartermaster.formats.usage_files.tables import Table
from quartermaster.model.errors import InvalidRequest

Floats = NDArray[np.float64]

NO_SAMPLE = {
    *("", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"),
    *("undefined", "no data", "<nil>"),
}
# Grafana's short form of large numbers. M and m can each mean several things.
_SCALED = re.compile(r"(?i)(.*\d)\s?(k|mil|bil)")
_SCALES = {"k": 1e3, "mil": 1e6, "bil": 1e9}
_EITHER_WAY = re.compile(r"\+?[1-9]\d{0,2}[.,]\d{3}")
# By whether the decimal mark is a comma.
_SPELLINGS = {
    comma: re.compile(
        rf"[+-]?(?P<whole>\d*|[1-9]\d{{0,2}}([{group} '\u2019\xa0\u2009\u202f]\d{{3}})+)"
        rf"([{mark}](?P<fraction>\d*))?(?P<power>[eE][+-]?\d+)?"
    )
    for comma, mark, group in ((False, ".", ","), (True, ",", "."))
}


def check_amounts(values: Floats, fault: Callable[[int, str], InvalidRequest]) -> None:
    for index in np.flatnonzero((values < 0) | np.isinf(values))[:1]:
        raise fault(
            int(index),
            f"{values[index]:g} cannot be usage, which is finite and 0 or more. "
            "Correct it, or leave the sample out.",
        )


def _unscaled(text: str) -> tuple[str, float]:
    scaled = _SCALED.fullmatch(text)
    return (scaled[1], _SCALES[scaled[2].lower()]) if scaled else (text, 1)


def _amount(text: str, comma: bool) -> float | None:
    match = _SPELLINGS[comma].fullmatch(text)
    if not match or not (match["whole"] or match["fraction"]):
        return None
    sign = "-" if text.startswith("-") else ""
    whole = re.sub(r"\D", "", match["whole"])
    return float(f"{sign}0{whole}.{match['fraction'] or 0}{match['power'] or ''}")


class Numbers:
    """Reads the amounts in some columns of one table."""

    def __init__(self, table: Table, columns: list[int]) -> None:
        self._table, self._columns = table, columns

    def read(self, lines: list[int], cells: list[str]) -> Floats:
        """Parse a batch of the table into an array with a row for each line."""
        width, count = len(self._table.headings), len(self._columns)
        texts = [""] * (len(lines) * count)
        for position, column in enumerate(self._columns):
            texts[position::count] = cells[column::width]

        def fault(index: int, problem: str) -> InvalidRequest:
            heading = self._table.headings[self._columns[index % count]]
            return self._table.source.fault(lines[index // count], f"in {heading!r:.80}, {problem}")

        values = self._plain(texts)
        if values is None:
            values = np.empty(len(texts))
            for index, text in enumerate(texts):
                try:
                    values[index] = self._one(text.strip().replace("\u2212", "-"))
                except ValueError as problem:
                    raise fault(index, str(problem)) from None
        check_amounts(values, fault)
        return values.reshape(len(lines), count)

    def _plain(self, texts: list[str]) -> Floats | None:
        """Parse quickly, or return None if a cell has grouped digits or words."""
        joined = "".join(texts)
        point, comma = "." in joined, "," in joined
        if "_" in joined or (point and comma) or ((point or comma) and self._comma != comma):
            return None
        if comma:
            texts = [text.replace(",", ".") for text in texts]
        with suppress(ValueError):
            return np.array([float(text) if text else nan for text in texts])
        return None

    def _one(self, text: str) -> float:
        if text.lower() in NO_SAMPLE:
            return nan
        text, scale = _unscaled(text)
        marked = "." in text or "," in text
        comma = marked and self._comma
        if comma is None and _EITHER_WAY.fullmatch(text):
            raise ValueError(
                f"{text!r} can be {text.replace(',', '.')} or {re.sub('[.,]', '', text)}. "
                "Say which with --decimal-comma or --decimal-point."
            )
        if (value := _amount(text, bool(comma))) is not None:
            return value if scale == 1 else round(value * scale, 6)
        if _amount(text, not comma) is not None:
            raise ValueError(
                f"{text!r:.80} does not fit the decimal {'comma' if comma else 'point'} that the "
                "file is read with. Use one mark throughout (--decimal-comma, --decimal-point)."
            )
        raise ValueError(
            f"{text!r:.80} is not an amount. Write a finite number without units, "
            "or leave the cell empty."
        )

    @cached_property
    def _comma(self) -> bool | None:
        """Whether the decimal mark is a comma, by the first unambiguous amount; None if unsure."""
        if (said := self._table.source.reading.decimal_comma) is not None:
            return said
        # Those who write decimal commas separate by semicolons.
        in_doubt = self._table.separator == ";"
        for cell in self._table.cells_in(self._columns):
            if "." in cell or "," in cell:
                text = _unscaled(cell.strip())[0]
                ways = [way for way in _SPELLINGS if _amount(text, way) is not None]
                if len(ways) == 1:
                    return ways[0]
                in_doubt |= "," in cell
        return None if in_doubt else False
