"""The best effort that replays have recorded, so that a later replay can take it back."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import ColumnElement, select

from quartermaster.model.delivery.bursts import BestEffortUse, PartKey
from quartermaster.store.billing.best_effort import best_effort
from quartermaster.store.tables import Repository, UtcTime, metadata

# A replay's share of the row of `best_effort` with the same key, which live use may have joined.
replayed = sa.Table(
    "replayed_best_effort",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    sa.Column("part", sa.Text, primary_key=True),
    sa.Column("start", UtcTime, primary_key=True),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
    sa.Column("unit_hours", sa.Double, nullable=False),
    sa.Column("price", sa.Text),
)


class ReplayedUse(NamedTuple):
    start: datetime
    unit_hours: float
    price: Decimal


class ReplayRepository(Repository):
    """Writers hold the pool's lock."""

    def in_pool(
        self, pool: str, start: datetime, end: datetime, only: PartKey | None = None
    ) -> dict[PartKey, list[ReplayedUse]]:
        row, found = replayed.c, defaultdict(list)
        query = select(replayed).where(row.pool == pool, row.start >= start, row.start < end)
        if only:
            query = query.where(row.agreement == only.agreement, row.part == only.part)
        for each in self._connection.execute(query.order_by(row.start)):
            use = ReplayedUse(each.start, each.unit_hours, Decimal(each.price or 0))
            found[PartKey(each.agreement, each.part)].append(use)
        return found

    def replace(
        self, key: PartKey, old: Sequence[ReplayedUse], new: Sequence[BestEffortUse]
    ) -> None:
        run = self._connection.execute
        for was in old:
            run(replayed.delete().where(*_at(replayed, key, was.start)))
            self._change(key, was.start, -was.unit_hours, -was.price)
        for use in new:
            row = vars(use) | {"price": None if use.price is None else str(use.price)}
            run(replayed.insert(), {column.name: row[column.name] for column in replayed.c})
            if not self._change(key, use.start, use.unit_hours, use.price or Decimal(0)):
                run(best_effort.insert(), row)

    def _change(self, key: PartKey, start: datetime, unit_hours: float, price: Decimal) -> bool:
        """Add to a row of best effort. Returns whether there is one."""
        run, same = self._connection.execute, _at(best_effort, key, start)
        if (row := run(select(best_effort).where(*same)).first()) is None:
            return False
        if (left := row.unit_hours + unit_hours) <= row.unit_hours * 1e-9:
            run(best_effort.delete().where(*same))
        else:
            total = row.price and str(Decimal(row.price) + price)
            run(best_effort.update().where(*same), {"unit_hours": left, "price": total})
        return True


def _at(table: sa.Table, key: PartKey, start: datetime) -> list[ColumnElement[bool]]:
    return [table.c.agreement == key.agreement, table.c.part == key.part, table.c.start == start]
