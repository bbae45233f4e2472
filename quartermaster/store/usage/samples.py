"""Stored samples of usage. Writers hold the tenant's lock."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import bindparam, func, select

from quartermaster.model import limits
from quartermaster.model.delivery.bursts import PartKey, Reading
from quartermaster.model.time.instants import Ints
from quartermaster.store.tables import Repository, metadata

# A part that has reported usage in one pool. Instants are microseconds since 1970.
series = sa.Table(
    "usage_series",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), nullable=False),
    sa.Column("part", sa.Text, nullable=False),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
    sa.Column("latest", sa.BigInteger, nullable=False),
    sa.UniqueConstraint("agreement", "part", "pool", name="one_series_for_each_part"),
    sa.Index("series_by_latest", "pool", "latest"),
)

samples = sa.Table(
    "usage_samples",
    metadata,
    sa.Column("series", sa.Integer, sa.ForeignKey("usage_series.id"), primary_key=True),
    sa.Column("instant", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("amount", sa.Double, nullable=False),
)

_NAMES = series.c.agreement, series.c.part, series.c.pool
_IS_NAMED = [column == bindparam(f"of_{column.name}") for column in _NAMES]
_ID = select(series.c.id).where(*_IS_NAMED)
_IN_SERIES = samples.c.series == bindparam("in_series")
_FORGET = samples.delete().where(_IN_SERIES, samples.c.instant == bindparam("at"))
_FIRST_TOO_OLD = (
    select(samples.c.instant).where(_IN_SERIES).order_by(samples.c.instant.desc()).limit(1)
)
_SINCE = (
    select(samples.c.instant, samples.c.amount)
    .where(samples.c.series == _ID.scalar_subquery(), samples.c.instant >= bindparam("since"))
    .order_by(samples.c.instant)
)
_LATEST = (
    select(*_NAMES, samples.c.instant, samples.c.amount)
    .join(samples, (samples.c.series == series.c.id) & (samples.c.instant == series.c.latest))
    .where(series.c.pool == bindparam("in_pool"), series.c.latest >= bindparam("since"))
    .order_by(*_NAMES)
)


class SeriesKey(NamedTuple):
    """Names the samples of one part while it is in one pool, whose units they have."""

    agreement: str
    part: str
    pool: str


class Latest(NamedTuple):
    series: SeriesKey
    instant: int
    amount: float


class SampleRepository(Repository):
    def put(self, of: SeriesKey, amounts: Mapping[int, float]) -> None:
        """Store amounts by instant, replacing any there. Drop the oldest beyond the limit."""
        run, newest = self._connection.execute, max(amounts)
        if (id := self._connection.scalar(_ID, _naming(of))) is None:
            new = series.insert().values(**of._asdict(), latest=newest).returning(series.c.id)
            id = run(new).scalar_one()
        run(series.update().where(series.c.id == id, series.c.latest < newest), {"latest": newest})
        run(_FORGET, [{"in_series": id, "at": instant} for instant in amounts])
        run(
            samples.insert(),
            [{"series": id, "instant": at, "amount": amount} for at, amount in amounts.items()],
        )
        too_old = _FIRST_TOO_OLD.offset(limits.SAMPLES_KEPT).scalar_subquery()
        run(samples.delete().where(_IN_SERIES, samples.c.instant <= too_old), {"in_series": id})

    def put_readings(self, pool: str, instant: int, readings: Mapping[PartKey, Reading]) -> None:
        """Store what a back end or a meter has just measured."""
        for key, reading in readings.items():
            self.put(SeriesKey(*key, pool), {instant: reading.used})

    def since(self, of: SeriesKey, instant: int) -> tuple[Ints, NDArray[np.float64]]:
        """Return the instants from this one on, ascending, and their amounts."""
        rows = self._connection.execute(_SINCE, _naming(of) | {"since": instant}).all()
        return np.array([row[0] for row in rows], np.int64), np.array([row[1] for row in rows])

    def latest(self, pool: str, since: int) -> list[Latest]:
        """Return the newest sample of each series that has one from this instant on."""
        rows = self._connection.execute(_LATEST, {"in_pool": pool, "since": since})
        return [Latest(SeriesKey(*row[:3]), row.instant, row.amount) for row in rows]

    def last_within(self, pool: str, length: int) -> list[Latest]:
        """Return each series' newest sample within `length` of the pool's newest."""
        newest = select(func.max(series.c.latest)).where(series.c.pool == pool)
        return self.latest(pool, (self._connection.scalar(newest) or 0) - length)


def _naming(of: SeriesKey) -> dict[str, object]:
    return {f"of_{name}": value for name, value in of._asdict().items()}
