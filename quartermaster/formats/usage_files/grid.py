"""Align the series of all files on one grid of times."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from quartermaster.forecast.history import History
from quartermaster.formats.usage_files import sources
from quartermaster.formats.usage_files.numbers import Floats
from quartermaster.formats.usage_files.sources import ReadContext
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import SECOND, Ints, to_time
from quartermaster.model.time.text import format_time

# A sample that is early by less than this share of a step still belongs to that step.
_EARLY = 0.02
_MERGED_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class FileSeries:
    """One name's samples in one file, in any order. NaN is no sample."""

    name: str
    path: Path
    instants: Ints
    values: Floats
    lines: Ints | None = None
    units: str | None = None
    # Whether its times are known to stray from their step.
    drifts: bool = False
    # Whether its name may say only what was measured, so that another machine's file has it too.
    anonymous: bool = False
    # The heading above its amounts, if that is not its name.
    heading: str | None = None


def on_one_grid(series: list[FileSeries], reading: ReadContext) -> History:
    """Build the history, without unsampled times and names, which would count as no demand."""
    pieces = defaultdict(list)
    for one in series:
        pieces[one.name].append(one)
    sources.check_names(len(pieces), "The files have")
    sampled = _sampled_times(pieces)
    if not sampled:
        raise InvalidRequest(f"There are no samples in {series[0].path}: every value is empty.")
    if silent := [name for name in pieces if name not in sampled]:
        reading.note(f"Left out for having no samples: {some_names(silent)}.")
    times = list(sampled.values())
    instants, step = _union(times), _usual_step(times)
    if step and (any(one.drifts for one in series) or _out_of_step(instants, times, step)):
        times = [(one + int(step * _EARLY)) // step * step for one in times]
        instants = _union(times)
    sources.check_cells(
        len(instants) * len(times), f"{len(instants):,} times for {len(times):,} names make"
    )
    usage = np.full((len(instants), len(times)), np.nan)
    for column, (own, name) in enumerate(zip(times, sampled, strict=True)):
        # Joining again is cheap, and keeping the values would hold every cell once more.
        _, values = _joined(pieces[name])
        # Of two samples in one step, the higher is the safe one to plan for.
        rows, starts = np.unique(instants.searchsorted(own), return_index=True)
        usage[rows, column] = np.maximum.reduceat(values, starts)
    if held := _hold_slower(usage, instants, times):
        reading.note(
            "Sampled less often than the rest, so each sample counts until the next is due: "
            f"{some_names([name for column, name in enumerate(sampled) if column in held])}."
        )
    return History(instants, tuple(sampled), usage, _units(series))


def _sampled_times(pieces: dict[str, list[FileSeries]]) -> dict[str, Ints]:
    """Return the times of each name that has samples. Neighbours with equal times share them."""
    sampled = {}
    previous: Ints = np.empty(0, np.int64)
    for name, same in pieces.items():
        own, _ = _joined(same)
        if len(own):
            sampled[name] = previous = previous if np.array_equal(own, previous) else own
    return sampled


def _hold_slower(usage: Floats, instants: Ints, times: list[Ints]) -> set[int]:
    """Fill the rows between the samples of names with a longer step. Return their columns."""
    steps = {column: step for column, own in enumerate(times) if (step := _regular_step(own))}
    shortest = min(steps.values(), default=0)
    slower = {column for column, step in steps.items() if step > 1.2 * shortest}
    for column in slower:
        known = ~np.isnan(usage[:, column])
        latest = np.maximum.accumulate(np.where(known, np.arange(len(known)), 0))
        due = instants - instants[latest] < steps[column] * (1 - _EARLY)
        usage[due, column] = usage[latest[due], column]
    return slower


def _regular_step(times: Ints) -> int:
    """Return the time between most of the samples, or 0 if they keep to no step."""
    gaps = np.diff(times)
    if len(gaps := gaps[gaps > 0]) < 2:
        return 0
    step = int(np.quantile(gaps, 0.5, method="lower"))
    return step if (abs(gaps - step) <= step / 10).mean() > 0.5 else 0


def _joined(pieces: list[FileSeries]) -> tuple[Ints, Floats]:
    """Merge one name's series in order of time, refusing two values at one time."""
    instants = np.concatenate([piece.instants for piece in pieces])
    values = np.concatenate([piece.values for piece in pieces])
    order = np.flatnonzero(~np.isnan(values))
    order = order[np.argsort(instants[order], kind="stable")]
    instants, values = instants[order], values[order]
    repeated = np.diff(instants) == 0
    for at in np.flatnonzero(repeated & (np.diff(values) != 0))[:1]:
        raise InvalidRequest(
            f"{pieces[0].name!r:.80} has two values at {format_time(to_time(instants[at]))}: "
            f"{values[at]:.15g} ({_place(pieces, order[at])}) and {values[at + 1]:.15g} "
            f"({_place(pieces, order[at + 1])}). Remove one, or rename it if it is of another "
            "machine, or give --time-zone if the clocks went back then."
        )
    again = np.flatnonzero(repeated)
    return np.delete(instants, again), np.delete(values, again)


def _place(pieces: list[FileSeries], index: int) -> str:
    piece, *later = pieces
    while index >= len(piece.values):
        index, piece = index - len(piece.values), later.pop(0)
    return str(piece.path) if piece.lines is None else f"{piece.path}, line {piece.lines[index]}"


def _union(times: list[Ints]) -> Ints:
    # By halves, so that times which most names share are never all copied at once.
    if len(times) > _MERGED_AT_ONCE:
        times = [_union(times[: len(times) // 2]), _union(times[len(times) // 2 :])]
    instants = np.sort(np.concatenate(times), kind="stable")
    return np.delete(instants, np.flatnonzero(instants[1:] == instants[:-1]))


def _usual_step(times: list[Ints]) -> int:
    """Return the median time between a name's samples, in whole seconds if it is that long."""
    ends = np.cumsum([len(one) - 1 for one in times])
    if not ends[-1]:
        return 0
    gaps = np.empty(ends[-1], np.int64)
    for one, own in zip(times, np.split(gaps, ends[:-1]), strict=True):
        own[:] = np.diff(one)
    step = int(np.quantile(gaps, 0.5, method="lower", overwrite_input=True))
    return round(step / SECOND) * SECOND or step


def _out_of_step(instants: Ints, times: list[Ints], step: int) -> bool:
    """Whether two times lie close only because different machines reported at them."""

    def crowded(one: Ints) -> Ints:
        return one[:-1][np.diff(one) <= step // 2]

    return not np.isin(crowded(instants), np.concatenate([crowded(one) for one in times])).all()


def _units(series: list[FileSeries]) -> str | None:
    stated = {one.units: one.path for one in series if one.units}
    if len(stated) > 1:
        kinds = " and ".join(f"{path} counts {units}" for units, path in stated.items())
        raise InvalidRequest(f"{kinds}. Read files of one kind together.")
    return next(iter(stated), None)


def some_names(names: list[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(f"{name!r:.80}" for name in names[:3]) + more
