"""Time zones as tables of offsets, so that many wall-clock times convert at once."""

from bisect import bisect_left
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np

from quartermaster.model.time.instants import DAY, GREGORIAN_CYCLE, SECOND, Ints, to_instant

# The time zone database lists changes one by one up to 2087. After that each zone follows a
# yearly rule, so one Gregorian cycle stands for all time.
RULES_SETTLE = to_instant(datetime(2090, 1, 1, tzinfo=UTC))
_TABLE_START = to_instant(datetime(2000, 1, 1, tzinfo=UTC))
_TABLE_END = RULES_SETTLE + GREGORIAN_CYCLE + 400 * DAY
# No zone changes its offset twice within this time.
_PROBE_SECONDS = 5 * 86_400


class Zone:
    """A zone's table: `offsets[i]` holds before `changes[i]`. Changes before 2000 are ignored."""

    def __init__(self, changes: list[int], offsets: list[int]) -> None:
        self.changes = np.array(changes, dtype=np.int64)
        self.offsets = np.array(offsets, dtype=np.int64)
        before, after = self.offsets[:-1], self.offsets[1:]
        # Skipped and repeated times both keep the offset from before the change.
        self._wall_changes = self.changes + np.maximum(before, after)
        skips = after > before
        gaps = zip((self.changes + before)[skips] % DAY, (after - before)[skips], strict=True)
        # Each skipped stretch of the wall clock, as a time of day and a length.
        self.gaps = sorted({(int(opens), int(length)) for opens, length in gaps})

    @property
    def is_steady(self) -> bool:
        return not len(self.changes)

    def to_wall(self, instant: int) -> int:
        place = _in_table(np.array([instant]))
        return instant + int(self.offsets[self.changes.searchsorted(place[0], "right")])

    def from_wall(self, walls: Ints) -> Ints:
        """Convert to instants. A skipped time moves on by the gap; a repeated one is its first."""
        if self.is_steady:
            return walls - int(self.offsets[0])
        periods = self._wall_changes.searchsorted(_in_table(walls), "right")
        return walls - self.offsets[periods]

    def behaviour(self, starts: Ints, length: int) -> list[Ints]:
        """Return columns that are equal for two stretches only if the clock runs alike in both."""
        if self.is_steady:
            return []
        places = _in_table(starts)
        first, last = self.changes.searchsorted([places, places + length])
        columns = [self.offsets[first]]
        for nth in range(int((last - first).max())):
            change = np.minimum(first + nth, len(self.changes) - 1)
            inside = first + nth < last
            columns.append(np.where(inside, self.changes[change] - places, -1))
            columns.append(np.where(inside, self.offsets[change + 1], -1))
        return columns


def _in_table(instants: Ints) -> Ints:
    cycles: Ints = np.maximum(instants - RULES_SETTLE, 0) // GREGORIAN_CYCLE
    return instants - cycles * GREGORIAN_CYCLE


@cache
def zone_named(name: str) -> Zone:
    if name == "UTC":
        return Zone([], [0])
    rules = ZoneInfo(name)

    def offset_at(second: int) -> int:
        offset = datetime.fromtimestamp(second, rules).utcoffset()
        return int(offset.total_seconds()) * SECOND if offset else 0

    # zoneinfo does not list its changes, so look for them.
    changes, offsets = [], [offset_at(_TABLE_START // SECOND)]
    for probe in range(_TABLE_START // SECOND, _TABLE_END // SECOND, _PROBE_SECONDS):
        if (offset := offset_at(probe)) != offsets[-1]:
            seconds = range(probe - _PROBE_SECONDS, probe + 1)
            change = seconds[bisect_left(seconds, True, key=lambda s: offset_at(s) != offsets[-1])]
            changes.append(change * SECOND)
            offsets.append(offset)
    return Zone(changes, offsets)
