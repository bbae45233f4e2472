"""What tenants have acquired above their floors."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Executable, bindparam, select

from quartermaster.model.delivery.tracking import Acquisition
from quartermaster.store.tables import Repository, UtcTime, metadata

acquisitions = sa.Table(
    "acquisitions",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    sa.Column("part", sa.Text, primary_key=True),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
    sa.Column("amount", sa.Double, nullable=False),
    sa.Column("at", UtcTime, nullable=False),
)
_OF_AGREEMENT = select(acquisitions).where(acquisitions.c.agreement == bindparam("of"))
_IN_POOL = select(acquisitions).where(acquisitions.c.pool == bindparam("of"))


class AcquisitionRepository(Repository):
    def of_agreement(self, key: str) -> dict[str, Acquisition]:
        """Return the agreement's acquisitions, by part."""
        return {each.part: each for each in self._read(_OF_AGREEMENT, key)}

    def in_pool(self, pool: str) -> dict[tuple[str, str], Acquisition]:
        """Return the pool's acquisitions, by agreement key and part."""
        return {(a.agreement, a.part): a for a in self._read(_IN_POOL, pool)}

    def put(self, acquisition: Acquisition) -> None:
        self._connection.execute(acquisitions.delete().where(_of_same_part(acquisition)))
        if acquisition.amount:
            self._connection.execute(acquisitions.insert(), vars(acquisition))

    def confirm(self, acquisition: Acquisition, now: datetime) -> None:
        """Record that its period still runs, unless the tenant has changed it since it was read."""
        self._connection.execute(acquisitions.update().where(_same(acquisition)).values(at=now))

    def drop(self, acquisition: Acquisition) -> None:
        """Delete the acquisition, unless the tenant has changed it since it was read."""
        self._connection.execute(acquisitions.delete().where(_same(acquisition)))

    def _read(self, query: Executable, of: str) -> list[Acquisition]:
        rows = self._connection.execute(query, {"of": of})
        return [Acquisition(**row._asdict()) for row in rows]


def _of_same_part(one: Acquisition) -> ColumnElement[bool]:
    return (acquisitions.c.agreement == one.agreement) & (acquisitions.c.part == one.part)


def _same(one: Acquisition) -> ColumnElement[bool]:
    return _of_same_part(one) & (acquisitions.c.at == one.at)
