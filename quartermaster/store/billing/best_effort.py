"""What parts had beyond their allowance. Writers hold the pool's lock."""

import math
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, time
from decimal import Decimal

import sqlalchemy as sa
from sqlalchemy import ColumnElement, select

from quartermaster.model.delivery.bursts import BestEffortUse
from quartermaster.store.tables import Repository, UtcTime, metadata

best_effort = sa.Table(
    "best_effort",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    sa.Column("part", sa.Text, primary_key=True),
    sa.Column("start", UtcTime, primary_key=True),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
    sa.Column("tenant", sa.Text, nullable=False),
    sa.Column("end", UtcTime, nullable=False),
    sa.Column("unit_hours", sa.Double, nullable=False),
    # Text, since SQLite has no exact decimals.
    sa.Column("price", sa.Text),
    sa.Column("currency", sa.Text),
    sa.Index("best_effort_by_end", "pool", "end"),
)

# Of one part. Further use on that day joins its last row, which bounds the table.
_ROWS_A_DAY = 4


class BestEffortRepository(Repository):
    def add(self, use: BestEffortUse) -> None:
        """Record use that lies within one UTC day. It lengthens the row that it continues."""
        row = best_effort.c
        midnight = datetime.combine(use.start, time(), use.start.tzinfo)
        of_part = row.agreement == use.agreement, row.part == use.part
        today = self._where(*of_part, row.start >= midnight, row.start <= use.start)
        last = today[-1] if today else None
        if last and (
            last.start == use.start
            or (
                (last.pool, last.currency) == (use.pool, use.currency)
                and (len(today) >= _ROWS_A_DAY or _continues(last, use))
            )
        ):
            self._connection.execute(best_effort.delete().where(*of_part, row.start == last.start))
            use = replace(
                use,
                start=last.start,
                end=max(last.end, use.end),
                unit_hours=last.unit_hours + use.unit_hours,
                price=use.price if last.price is None else last.price + (use.price or 0),
            )
        price = None if use.price is None else str(use.price)
        self._connection.execute(best_effort.insert(), vars(use) | {"price": price})

    def in_pool(
        self, pool: str, start: datetime, end: datetime, tenants: Collection[str] | None = None
    ) -> list[BestEffortUse]:
        """Return the rows that touch a span, whole and in order."""
        row = best_effort.c
        whose = () if tenants is None else (row.tenant.in_(tenants),)
        return self._where(row.pool == pool, row.end > start, row.start < end, *whose)

    def _where(self, *conditions: ColumnElement[bool]) -> list[BestEffortUse]:
        query = select(best_effort).where(*conditions).order_by(best_effort.c.start)
        return [
            replace(BestEffortUse(**row._asdict()), price=Decimal(row.price) if row.price else None)
            for row in self._connection.execute(query)
        ]


def _continues(last: BestEffortUse, use: BestEffortUse) -> bool:
    before, after = (
        each.unit_hours / (each.end - each.start).total_seconds() for each in (last, use)
    )
    return last.end == use.start and math.isclose(before, after, rel_tol=1e-6)
