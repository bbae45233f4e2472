"""The names of allotments, and the one name that all of a part's allotments share on Slurm.

None is random, so that a restored backup knows those made after it.
"""

import hashlib
from datetime import datetime

from quartermaster.model.time.text import format_time

_PREFIX = "qm-"
_SERIES_DIGITS = 16


def allotment_name(pool: str, agreement: str, part: str, start: datetime) -> str:
    return _PREFIX + _digest(pool, agreement, format_time(start), part)[:24]


def series_name(agreement: str, part: str) -> str:
    """Return the name under which tenants submit. No change of the part's terms alters it."""
    return _PREFIX + _digest(agreement, part)[:_SERIES_DIGITS]


def name_in_series(pool: str, agreement: str, part: str, start: datetime) -> str:
    """Name an allotment that takes its series' name when its turn comes."""
    own = _digest(pool, agreement, format_time(start), part)[:_SERIES_DIGITS]
    return series_name(agreement, part) + own


def series_of(allotment: str) -> str | None:
    """Return the name of an allotment's series, or None if it only ever has its own."""
    if len(allotment) != len(_PREFIX) + 2 * _SERIES_DIGITS:
        return None
    return allotment[:-_SERIES_DIGITS]


def _digest(*words: str) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()
