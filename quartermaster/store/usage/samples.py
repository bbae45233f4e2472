"""Recent samples, one to a row: tenants' reports, and the readings of back ends and meters."""

from collections.abc import Collection, Mapping
from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, func, select

from quartermaster.model import limits
from quartermaster.model.delivery.bursts import PartKey, Reading
from quartermaster.model.delivery.usage_steps import UsageSource
from quartermaster.store.tables import Repository, metadata
from quartermaster.store.usage.days import UsageDayRepository, days
from quartermaster.store.usage.replays import ReplayRepository
from quartermaster.store.usage.series import SeriesKey, chunks, ids_of, ids_where, series

# What tenants report. Writers hold the tenant's lock. Instants are microseconds since 1970.
samples = sa.Table(
    "usage_samples",
    metadata,
    sa.Column("series", sa.Integer, sa.ForeignKey("usage_series.id"), primary_key=True),
    sa.Column("instant", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("amount", sa.Double, nullable=False),
)
# What is measured live. Writers hold the pool's lock.
readings = sa.Table(
    "usage_readings",
    metadata,
    sa.Column("series", sa.Integer, sa.ForeignKey("usage_series.id"), primary_key=True),
    sa.Column("instant", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("used", sa.Double, nullable=False),
    sa.Column("waiting", sa.Double, nullable=False),
)

_TABLES = {UsageSource.TENANT: samples, UsageSource.LIVE: readings}
_IN_SERIES = samples.c.series == bindparam("in_series")
_SAMPLES_AT_ONCE = 1000
_PUT_SAMPLES = (
    "INSERT INTO usage_samples (series, instant, amount) VALUES {rows} "
    "ON CONFLICT (series, instant) DO UPDATE SET amount = excluded.amount"
)
_FIRST_TOO_OLD = (
    select(samples.c.instant).where(_IN_SERIES).order_by(samples.c.instant.desc()).limit(1)
)
_PUT_READING = sa.text(
    "INSERT INTO usage_readings (series, instant, used, waiting) "
    "VALUES (:series, :instant, :used, :waiting) ON CONFLICT (series, instant) "
    "DO UPDATE SET used = excluded.used, waiting = excluded.waiting"
)
_READ = {
    source: select(table)
    .where(table.c.series.in_(bindparam("ids", expanding=True)))
    .where(table.c.instant >= bindparam("start"), table.c.instant < bindparam("end"))
    .order_by(table.c.series, table.c.instant)
    for source, table in _TABLES.items()
}


class SampleRepository(Repository):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.days = UsageDayRepository(connection)
        self.replays = ReplayRepository(connection)

    def put(self, of: SeriesKey, amounts: Mapping[int, float]) -> None:
        """Store a tenant's amounts by instant, replacing any there. Keep only the newest."""
        run, newest = self._connection.execute, max(amounts)
        id = ids_of(self._connection, [of], create=True)[of]
        run(series.update().where(series.c.id == id, series.c.latest < newest), {"latest": newest})
        # Many rows to a statement: the write lock is held, and each statement waits for the GIL.
        mark = "?" if self._connection.dialect.paramstyle == "qmark" else "%s"
        for some in chunks(list(amounts.items()), _SAMPLES_AT_ONCE):
            rows = ", ".join([f"({id:d}, {mark}, {mark})"] * len(some))
            values = tuple(chain.from_iterable(some))
            self._connection.exec_driver_sql(_PUT_SAMPLES.format(rows=rows), values)
        too_old = _FIRST_TOO_OLD.offset(limits.SAMPLES_KEPT).scalar_subquery()
        run(samples.delete().where(_IN_SERIES, samples.c.instant <= too_old), {"in_series": id})

    def put_readings(self, pool: str, instant: int, found: Mapping[PartKey, Reading]) -> None:
        """Store what a back end or a meter has just measured."""
        named = {SeriesKey(*key, pool): reading for key, reading in found.items()}
        ids = ids_of(self._connection, named, create=True)
        rows = [
            {"series": ids[key], "instant": instant, "used": each.used, "waiting": each.waiting}
            for key, each in named.items()
        ]
        if rows:
            self._connection.execute(_PUT_READING, rows)

    def ids(self, keys: Collection[SeriesKey]) -> dict[SeriesKey, int]:
        return ids_of(self._connection, keys)

    def read(
        self, source: UsageSource, ids: Collection[int], start: int, end: int
    ) -> dict[int, list[NDArray[Any]]]:
        """Return columns by series: ascending instants, amounts and, if live, what waited."""
        values = {"ids": list(ids), "start": start, "end": end}
        if not (rows := self._connection.execute(_READ[source], values).all()):
            return {}
        owners, *columns = map(np.array, zip(*rows, strict=True))
        found, firsts = np.unique(owners, return_index=True)
        pieces = zip(*(np.split(column, firsts[1:]) for column in columns), strict=True)
        return dict(zip(found.tolist(), map(list, pieces), strict=True))

    def with_usage(self, pool: str, since: int) -> list[SeriesKey]:
        """Name the series with a sample from this instant on, by any source."""
        live = select(readings).where(readings.c.series == series.c.id, readings.c.instant >= since)
        packed = select(days).where(days.c.series == series.c.id, days.c.latest >= since)
        has_any = (series.c.latest >= since) | live.exists() | packed.exists()
        return sorted(ids_where(self._connection, series.c.pool == pool, has_any))

    def newest(self, pool: str) -> int:
        """Return the instant of the pool's newest sample, or 0."""
        live = select(func.max(readings.c.instant)).where(readings.c.series == series.c.id)
        packed = select(days.c.latest).where(days.c.series == series.c.id)
        packed = packed.order_by(days.c.day.desc(), days.c.latest.desc()).limit(1)
        each = series.c.latest, live.scalar_subquery(), packed.scalar_subquery()
        query = select(*map(func.max, each)).where(series.c.pool == pool)
        return max(instant or 0 for instant in self._connection.execute(query).one())

    def pools(self) -> list[str]:
        return sorted(self._connection.scalars(select(series.c.pool).distinct()))

    def oldest(self, source: UsageSource, pool: str, before: int) -> dict[SeriesKey, int]:
        """Return the first instant of each series that has rows from before an instant."""
        table = _TABLES[source]
        first = select(func.min(table.c.instant)).where(table.c.series == series.c.id)
        query = select(series.c.agreement, series.c.part, first.scalar_subquery())
        rows = self._connection.execute(query.where(series.c.pool == pool))
        return {
            SeriesKey(key, part, pool): at
            for key, part, at in rows
            if at is not None and at < before
        }

    def forget(self, source: UsageSource, ids: Collection[int], before: int) -> None:
        table = _TABLES[source]
        old = table.c.series.in_(ids), table.c.instant < before
        self._connection.execute(table.delete().where(*old))
