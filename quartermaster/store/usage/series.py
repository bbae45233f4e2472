"""The series that all stored usage belongs to: one for each part in each pool."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TypeVar

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection, select

from quartermaster.store.tables import metadata

Item = TypeVar("Item")

series = sa.Table(
    "usage_series",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), nullable=False),
    sa.Column("part", sa.Text, nullable=False),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
    # The instant of the tenant's newest sample, or 0.
    sa.Column("latest", sa.BigInteger, nullable=False),
    sa.UniqueConstraint("agreement", "part", "pool", name="one_series_for_each_part"),
    sa.Index("series_by_latest", "pool", "latest"),
)

_KEYS_AT_ONCE = 500
# A tenant and a meter hold different locks, and may both come first.
_ADD = sa.text(
    "INSERT INTO usage_series (agreement, part, pool, latest) "
    "VALUES (:agreement, :part, :pool, 0) ON CONFLICT DO NOTHING"
)
_NAMED = select(series.c.id, series.c.agreement, series.c.part, series.c.pool)


class SeriesKey(NamedTuple):
    """Names the usage of one part while it is in one pool, whose units it has."""

    agreement: str
    part: str
    pool: str


def ids_of(
    connection: Connection, keys: Collection[SeriesKey], *, create: bool = False
) -> dict[SeriesKey, int]:
    known: dict[SeriesKey, int] = {}
    for some in chunks(sorted({key.agreement for key in keys})):
        known |= ids_where(connection, series.c.agreement.in_(some))
    if create and (new := sorted(key for key in keys if key not in known)):
        connection.execute(_ADD, [key._asdict() for key in new])
        known |= ids_of(connection, new)
    return {key: known[key] for key in keys if key in known}


def ids_where(connection: Connection, *conditions: ColumnElement[bool]) -> dict[SeriesKey, int]:
    rows = connection.execute(_NAMED.where(*conditions))
    return {SeriesKey(agreement, part, pool): id for id, agreement, part, pool in rows}


def chunks(items: Sequence[Item], size: int = _KEYS_AT_ONCE) -> Iterator[Sequence[Item]]:
    return (items[nth : nth + size] for nth in range(0, len(items), size))
