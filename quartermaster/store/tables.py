"""What all tables and repositories share. Each table stands beside its queries."""

from datetime import UTC, datetime

from sqlalchemy import BigInteger, Connection, DateTime, Dialect, Integer, MetaData, TypeDecorator


class UtcTime(TypeDecorator[datetime]):
    """Stored without a zone, so that neither SQLite nor a session's time zone can shift it."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = MetaData()
# A 64-bit key that the database numbers. SQLite numbers only an INTEGER, which has 64 bits there.
SERIAL = BigInteger().with_variant(Integer, "sqlite")


class Repository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
