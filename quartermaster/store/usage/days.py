"""Usage packed into one row for each series, UTC day and source.

A row holds zlib-compressed records that fill its day from midnight to midnight: a length in
microseconds, then the amount used (NaN in a gap), waiting, and highest above the amount used.
"""

import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import sqlalchemy as sa
from sqlalchemy import bindparam, select

from quartermaster.model.delivery.usage_steps import NO_STEPS, SAMPLE_STEP, UsageSource, UsageSteps
from quartermaster.model.time.instants import DAY, HOUR
from quartermaster.store.tables import Repository, metadata
from quartermaster.store.usage.series import SeriesKey, ids_of, series

days = sa.Table(
    "usage_days",
    metadata,
    sa.Column("series", sa.Integer, sa.ForeignKey("usage_series.id"), primary_key=True),
    # The instants of its midnight, and of the start of its last step.
    sa.Column("day", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("source", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("latest", sa.BigInteger, nullable=False),
    # Whether it has so few steps that age will not average it any further.
    sa.Column("is_final", sa.Boolean, nullable=False),
    sa.Column("steps", sa.LargeBinary, nullable=False),
    sa.Index("usage_days_to_average", "is_final", "day"),
)

_RECORD = np.dtype([("length", "<i8"), ("used", "<f8"), ("waiting", "<f8"), ("over", "<f8")])
# A day with more steps is stored as five-minute means, and once it is old as hourly means.
_MOST_STEPS, _MOST_STEPS_WHEN_OLD = 300, 24
_DELETE = days.delete().where(*(c == bindparam(f"of_{c.name}") for c in days.primary_key))
_READ = (
    select(days.c.series, days.c.source, days.c.day, days.c.steps)
    .where(days.c.series.in_(bindparam("ids", expanding=True)))
    .where(days.c.day > bindparam("after"), days.c.day < bindparam("before"))
    .order_by(days.c.series, days.c.day)
)


class UsageDayRepository(Repository):
    """Writers hold the pool's lock."""

    def read(
        self, ids: Collection[int], start: int, end: int
    ) -> dict[tuple[int, UsageSource], UsageSteps]:
        """Return the whole days that touch a span, by series and source."""
        packed = defaultdict(list)
        values = {"ids": list(ids), "after": start - DAY, "before": end}
        for id, source, day, steps in self._connection.execute(_READ, values).all():
            packed[id, source].append((day, steps))
        return {(id, UsageSource(by)): _unpack(rows, by) for (id, by), rows in packed.items()}

    def put(self, source: UsageSource, usage: Mapping[SeriesKey, UsageSteps]) -> None:
        """Store steps in place of what this source has said of the same time."""
        usage = {key: steps for key, steps in usage.items() if len(steps)}
        if not usage:
            return
        ids = ids_of(self._connection, usage, create=True)
        start = min(int(steps.starts[0]) for steps in usage.values())
        stored = self.read(ids.values(), start, max(int(each.ends[-1]) for each in usage.values()))
        rows = []
        for key, new in usage.items():
            steps = new.over(stored.get((ids[key], source), NO_STEPS))
            for day in range(new.starts[0] // DAY * DAY, new.ends[-1], DAY):
                if len(of_day := steps.between(day, day + DAY)):
                    if source is UsageSource.LIVE:
                        of_day = of_day.merged()
                    if len(of_day) > _MOST_STEPS:
                        of_day = of_day.averaged(SAMPLE_STEP)
                    rows.append(_row(ids[key], day, source, of_day))
        self._replace(rows)

    def checksum(self, pool: str, source: UsageSource, since: int) -> int:
        """Return a number that changes with a source's days in a pool, without unpacking any."""
        # zlib ends each row with four bytes of checksum.
        tail = sa.func.substr(days.c.steps, sa.func.length(days.c.steps) - 3, type_=sa.LargeBinary)
        chosen = series.c.pool == pool, days.c.source == int(source), days.c.day >= since
        query = select(tail).select_from(days.join(series)).where(*chosen)
        tails = self._connection.scalars(query.order_by(days.c.series, days.c.day))
        return zlib.crc32(b"".join(tails))

    def average_some(self, pool: str, before: int, count: int) -> int:
        """Turn days that began before an instant into hourly means. Returns how many."""
        old = series.c.pool == pool, days.c.is_final == sa.false(), days.c.day < before
        rows = []
        for row in self._connection.execute(select(days).join(series).where(*old).limit(count)):
            steps = _unpack([(row.day, row.steps)], row.source).averaged(HOUR)
            rows.append(_row(row.series, row.day, row.source, steps))
        self._replace(rows)
        return len(rows)

    def _replace(self, rows: list[dict[str, object]]) -> None:
        if rows:
            keys = [{f"of_{c.name}": row[c.name] for c in days.primary_key} for row in rows]
            self._connection.execute(_DELETE, keys)
            self._connection.execute(days.insert(), rows)


def _row(id: int, day: int, source: int, steps: UsageSteps) -> dict[str, object]:
    # Each step has a gap before it, and the last one after it too. Empty gaps are left out.
    records = np.zeros(2 * len(steps) + 1, _RECORD)
    edges = np.column_stack([steps.starts, steps.ends]).ravel()
    records["length"] = np.diff(edges, prepend=day, append=day + DAY)
    records["used"][::2], records["used"][1::2] = np.nan, steps.used
    records["waiting"][1::2] = steps.wanted - steps.used
    records["over"][1::2] = steps.highest - steps.used
    return {
        "series": id,
        "day": day,
        "source": int(source),
        "latest": int(steps.starts[-1]),
        "is_final": len(steps) <= _MOST_STEPS_WHEN_OLD,
        "steps": zlib.compress(records[records["length"] > 0].tobytes()),
    }


def _unpack(rows: list[tuple[int, bytes]], source: int) -> UsageSteps:
    pieces, reached = [], 0
    for day, packed in rows:
        if reached < day:
            pieces.append(np.array([(day - reached, np.nan, 0, 0)], _RECORD).tobytes())
        pieces.append(zlib.decompress(packed))
        reached = day + DAY
    records = np.frombuffer(b"".join(pieces), _RECORD)
    ends, is_gap = records["length"].cumsum(), np.isnan(records["used"])
    # Most series have gaps only before and after them, and a slice copies nothing.
    known = np.flatnonzero(~is_gap)
    kept = slice(known[0], known[-1] + 1) if known[-1] - known[0] < len(known) else known
    records, ends = records[kept], ends[kept]
    used = records["used"].copy()
    sources = np.full(len(used), source, np.int8)
    wanted, highest = used + records["waiting"], used + records["over"]
    return UsageSteps(ends - records["length"], ends, used, wanted, highest, sources)
