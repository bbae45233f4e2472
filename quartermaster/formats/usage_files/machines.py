"""Decide whether files that use the same name hold one machine or several."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from quartermaster.formats.usage_files.grid import FileSeries, some_names
from quartermaster.formats.usage_files.numbers import Floats
from quartermaster.formats.usage_files.sources import ReadContext, natural_order, stem_of
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import Ints

_PERIOD = re.compile(
    r"(?i)[-_. ]?(?<![a-z\d])((19|20)\d\d[-_]?(0[1-9]|1[0-2])([-_]?[0-3]\d)?|"
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|"
    r"oct(ober)?|nov(ember)?|dec(ember)?)([-_ ]?(19|20)\d\d)?)(?![a-z\d])"
)
# Two exports of one machine, sampled at other moments, have means that are at least this close.
_SIMILAR = 0.9


class _Overlap(Enum):
    NONE = auto()
    REPEATS = auto()
    DIFFERS = auto()


@dataclass(frozen=True, eq=False)
class _File:
    """One file's samples of the name, in order of time."""

    series: FileSeries
    instants: Ints
    values: Floats

    @classmethod
    def of(cls, series: FileSeries) -> "_File":
        rows = np.flatnonzero(~np.isnan(series.values))
        rows = rows[np.argsort(series.instants[rows], kind="stable")]
        return cls(series, series.instants[rows], series.values[rows])

    @property
    def machine(self) -> str:
        """The file's name without its date."""
        stem = stem_of(self.series.path)
        return _PERIOD.sub("", stem).strip("-_. ") or self.series.path.parent.name or stem

    def during(self, other: "_File") -> "_File":
        first = self.instants.searchsorted(other.instants[0])
        rows = slice(first, self.instants.searchsorted(other.instants[-1], "right"))
        return _File(self.series, self.instants[rows], self.values[rows])


def tell_apart(series: list[FileSeries], reading: ReadContext) -> list[FileSeries]:
    """Name series after their files where the files share a heading and overlap in time."""
    by_name = defaultdict(list)
    for one in series:
        by_name[one.name].append(one)
    columns = Counter(one.path for one in series)
    renamed: dict[FileSeries, FileSeries] = {}
    for name, same in by_name.items():
        if len({one.path for one in same}) < 2:
            continue
        files = [file for file in map(_File.of, same) if len(file.instants)]
        pairs = [(*pair, _overlap(*pair)) for pair in _neighbours(files)]
        differing = [pair[:2] for pair in pairs if pair[2] is _Overlap.DIFFERS]
        if not all(one.anonymous for one in same):
            for pair in differing:
                _check_one_machine(*pair)
        elif differing:
            machines = dict(_machines(files))
            for one, machine in machines.items():
                own = machine if columns[one.path] == 1 else f"{machine}/{name}"
                renamed[one] = replace(one, name=own, heading=name)
            reading.note(
                f"The files with {name!r:.80} overlap in time, so they are read as different "
                f"machines: {some_names(list(dict.fromkeys(machines.values())))}."
            )
        elif any(pair[2] is _Overlap.REPEATS for pair in pairs):
            reading.note(
                f"The files with {name!r:.80} repeat each other's samples, which count once. If "
                "they are different machines, head each file's column with its machine's name."
            )
    return [renamed.get(one, one) for one in series]


def _neighbours(files: list[_File]) -> Iterator[tuple[_File, _File]]:
    """Pair each file with the one that reaches furthest of those that start before it."""
    furthest = None
    for file in sorted(files, key=lambda one: one.instants[0]):
        if furthest is not None:
            yield furthest, file
        if furthest is None or file.instants[-1] > furthest.instants[-1]:
            furthest = file


def _overlap(one: _File, other: _File) -> _Overlap:
    ours, theirs = one.during(other), other.during(one)
    # Consecutive exports often share the sample at their boundary.
    if max(len(ours.values), len(theirs.values)) < 2:
        return _Overlap.NONE
    _, here, there = np.intersect1d(ours.instants, theirs.instants, return_indices=True)
    if not len(here):
        return _Overlap.DIFFERS
    left, right = ours.values[here], theirs.values[there]
    equal = left == right
    if equal.all():
        # A level load over the very same time is what two machines of one size have.
        twins = np.array_equal(one.instants, other.instants) and np.ptp(left) == 0
        return _Overlap.DIFFERS if twins else _Overlap.REPEATS
    # A later export may correct a few samples. Machines agree only at their usual levels.
    corrected = equal.mean() > 0.5 and len(np.unique(left[equal])) > len(left[~equal]) + 1
    return _Overlap.REPEATS if corrected else _Overlap.DIFFERS


def _check_one_machine(one: _File, other: _File) -> None:
    ours, theirs = one.during(other), other.during(one)
    # Unequal samples at one time are refused later, with their lines.
    if np.isin(ours.instants, theirs.instants).any() or not len(ours.values) * len(theirs.values):
        return
    low, high = sorted((ours.values.mean(), theirs.values.mean()))
    if low < _SIMILAR * high:
        raise _in_doubt(one, other)


def _in_doubt(one: _File, other: _File) -> InvalidRequest:
    return InvalidRequest(
        f"{one.series.path} and {other.series.path} both have {one.series.name!r:.80} for the "
        "same time, with different amounts. If they are two machines, give each a name of its "
        "own in its file. If they are one, remove the overlap."
    )


def _machines(files: list[_File]) -> Iterator[tuple[FileSeries, str]]:
    """Name each file's machine. Files whose names differ only by a date continue each other."""
    by_machine = defaultdict(list)
    for file in files:
        by_machine[file.machine].append(file)
    last: tuple[_File, str] | None = None
    for machine in sorted(by_machine, key=natural_order):
        own = by_machine[machine]
        clashes = [pair for pair in _neighbours(own) if _overlap(*pair) is _Overlap.DIFFERS]
        for one, other in clashes:
            if 2 * len(other.during(one).values) < len(other.values):
                raise _in_doubt(one, other)
        name = machine
        if last and _overlap(last[0], own[0]) is _Overlap.REPEATS and _varies(last[0], own[0]):
            name = last[1]
        yield from ((file.series, str(file.series.path) if clashes else name) for file in own)
        last = None if clashes else (own[-1], name)


def _varies(one: _File, other: _File) -> bool:
    return bool(np.ptp(one.during(other).values))
