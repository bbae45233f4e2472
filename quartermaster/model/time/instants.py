"""Instants (whole microseconds since 1970, exact in numpy) and spans (end exclusive)."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

# Most commands need instants, but not numpy.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Ints = NDArray[np.int64]
else:
    Ints = Any

MICROSECOND = timedelta(microseconds=1)
SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
WEEK = 7 * DAY
# Dates and weekdays repeat after 400 years.
GREGORIAN_CYCLE = 146_097 * DAY
NEVER = 2**62

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_instant(time: datetime | None) -> int:
    return NEVER if time is None else (time - _EPOCH) // MICROSECOND


LAST_INSTANT = to_instant(datetime.max.replace(tzinfo=UTC))


def to_time(instant: int) -> datetime:
    return _EPOCH + int(min(instant, LAST_INSTANT)) * MICROSECOND


def to_end(instant: int) -> datetime | None:
    return None if instant >= NEVER else to_time(instant)


Span = tuple[int, int]


def joined(spans: Iterable[Span]) -> list[Span]:
    """Merge spans that overlap or touch, drop empty ones, and return them in order."""
    result: list[Span] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def length(spans: Iterable[Span]) -> int:
    """Return the time that the spans cover, counting overlaps once."""
    return sum(end - start for start, end in joined(spans))
