"""The built-in expert, which predicts run times from past runs."""

import math
import re
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

import numpy as np

from quartermaster.experts.curve import Curve
from quartermaster.experts.run_table import SIZES
from quartermaster.experts.runs import Runs, read_runs
from quartermaster.experts.shapes import Shape, length_text
from quartermaster.model import limits
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidRequest

_MIN_MARGIN = 0.05
# Past this, the runs say too little about a shape to book it.
_MAX_MARGIN = 2
# How many times larger or smaller than any run a problem may be.
_MAX_SIZE_RATIO = 10
# Amounts nearer to each other than this make no choice worth having.
_MIN_STEP = 1.4
_SIZE = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?) ?([kKMG]?)")
_SCALES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
_DECIMAL_COMMA = {None: None, "comma": True, "point": False}


def scaling(request: Mapping[str, str]) -> list[Shape]:
    """Fits a scaling curve to past runs.

    runs=FILE       a table with nodes or cores, run time, and problem size
    size=NUMBER     the size of this problem, like 4000000, 4e6 or 4M
    COLUMN=VALUE    only the runs that have this value, like model=ocean
    units=cores     if the table counts both nodes and cores
    decimal=comma   or point, if the table leaves it in doubt
    """
    where = {key.lower(): value for key, value in request.items()}
    path, units, decimal = (where.pop(key, None) for key in ("runs", "units", "decimal"))
    if not path:
        raise InvalidRequest("Name the table of past runs, like runs=runs.csv.")
    if decimal not in _DECIMAL_COMMA:
        raise InvalidRequest("Give decimal=comma or decimal=point.")
    asked = next((where.pop(key) for key in SIZES if key in where), None)
    runs = read_runs(Path(path).expanduser(), where, units, _DECIMAL_COMMA[decimal])
    if len(set(runs.amounts)) < 3:
        unused = f" Left out as unfinished or incomplete: {runs.left_out}." if runs.left_out else ""
        raise InvalidRequest(
            f"A curve needs runs on at least 3 different numbers of {runs.units}, and {path} "
            f"has {len(set(runs.amounts))}.{unused}"
        )
    size, caveat = _size(asked, runs)
    if not (shapes := _shapes(runs, size, caveat)):
        raise InvalidRequest(
            f"The runs in {path} scatter too much, or are too unlike this one, to tell its time. "
            "Add runs near this size, or select like ones with COLUMN=VALUE."
        )
    return shapes


def _size(text: str | None, runs: Runs) -> tuple[float, str]:
    """Return the size to predict for, and a caveat if it is outside the runs' sizes."""
    if runs.sizes is None:
        if text is not None:
            raise InvalidRequest('The runs have no column "size". Add one, or give no size.')
        return 1, ""
    least, most = float(runs.sizes.min()), float(runs.sizes.max())
    known = f"{least:.10g}" if least == most else f"{least:.10g} to {most:.10g}"
    if text is None and least == most:
        return least, ""
    match = _SIZE.fullmatch((text or "").strip())
    if not match or not (size := float(match[1]) * _SCALES[match[2]]):
        raise InvalidRequest(
            "Give the size of the problem, like size=4000000, size=4e6 or size=4M, with no "
            f"thousands separator. The runs have {known}."
        )
    if math.isclose(beyond := max(size / most, least / size, 1), 1):
        return size, ""
    if least == most or beyond > _MAX_SIZE_RATIO:
        raise InvalidRequest(
            f"The runs have the size {known}, which says too little about {size:.10g}. "
            f"Add runs of other sizes, one of them within a factor of {_MAX_SIZE_RATIO} of it."
        )
    return size, f"the runs have sizes {known}"


def _shapes(runs: Runs, size: float, caveat: str) -> list[Shape]:
    """Return shapes by fewest unit-hours, but last those that may lack the memory."""
    sizes = np.ones_like(runs.amounts) if runs.sizes is None else runs.sizes
    curve = Curve(sizes, runs.amounts, runs.seconds)
    count, most = len(runs.seconds), runs.amounts.max()
    fewest = round(size / (sizes / runs.amounts).max(), 6)
    basis = f"{count} of {count + runs.left_out}" if runs.left_out else count
    shapes: list[Shape] = []
    for amount in _amounts(runs):
        seconds, margin = curve.predict(size, amount)
        margin = max(margin, _MIN_MARGIN)
        if margin > _MAX_MARGIN or seconds > limits.OFFSET_DAYS * 86400:
            continue
        duration = timedelta(minutes=math.ceil(seconds * (1 + margin) / 60))
        if shapes and duration >= shapes[-1].duration and shapes[-1].quantity.value >= fewest:
            continue
        doubts = {
            caveat: bool(caveat),
            f"no run had over {most:g} {runs.units}": amount > most,
            f"no run had so few {runs.units} for its size, so check the memory": amount < fewest,
        }
        note = f"{length_text(timedelta(seconds=seconds))} + {margin:.0%}, from {basis} runs."
        if reasons := "; ".join(doubt for doubt, holds in doubts.items() if holds):
            note += f" Extrapolated: {reasons}."
        shapes.append(Shape(Constant(amount, units=runs.units), duration, note=note))
    return sorted(
        shapes,
        key=lambda s: (s.quantity.value < fewest, s.quantity.value * s.duration.total_seconds()),
    )


def _amounts(runs: Runs) -> list[float]:
    """Return the amounts to try, ascending: those that ran, and doublings between and above."""
    amounts = [2 * float(runs.amounts.max())]
    for amount in sorted(set(runs.amounts.tolist()), reverse=True):
        if amount * _MIN_STEP <= amounts[-1] or amount == runs.amounts.min():
            doublings = int(math.log2(amounts[-1] / amount / _MIN_STEP))
            amounts += [amount * 2**times for times in range(max(doublings, 0), -1, -1)]
    return amounts[::-1]
