"""Each pool's calibration. Writers hold the pool's lock."""

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import select

from quartermaster.model.calibration import Calibration
from quartermaster.store.documents import JsonFormat
from quartermaster.store.tables import Repository, metadata

calibrations = sa.Table(
    "calibrations",
    metadata,
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
    # Null once it is cleared. The row stays, since what it sold may not fit as declared.
    sa.Column("document", sa.Text),
)

_CALIBRATION = JsonFormat(TypeAdapter(Calibration))


class CalibrationRepository(Repository):
    def get(self, pool: str) -> Calibration | None:
        query = select(calibrations.c.document).where(calibrations.c.pool == pool)
        document = self._connection.scalar(query)
        return _CALIBRATION.read(document) if document else None

    def has_had_one(self, pool: str) -> bool:
        query = select(calibrations.c.pool).where(calibrations.c.pool == pool)
        return self._connection.scalar(query) is not None

    def put(self, pool: str, calibration: Calibration | None) -> None:
        values = {"document": calibration and _CALIBRATION.write(calibration)}
        update = calibrations.update().where(calibrations.c.pool == pool).values(values)
        if not self._connection.execute(update).rowcount and calibration:
            self._connection.execute(calibrations.insert().values(pool=pool, **values))

    def forget(self, pool: str) -> None:
        self._connection.execute(calibrations.delete().where(calibrations.c.pool == pool))
