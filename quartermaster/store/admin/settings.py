"""The stored settings of the site."""

from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy import Connection, select

from quartermaster.model.errors import InvalidSite
from quartermaster.model.settings import Settings
from quartermaster.store.billing.bank import BankRepository
from quartermaster.store.documents import SETTINGS
from quartermaster.store.precompiled import Precompiled
from quartermaster.store.tables import Repository, metadata

settings = sa.Table(
    "settings",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("document", sa.Text, nullable=False),
)

_NAME = "site"
_GET = Precompiled(select(settings.c.document).where(settings.c.name == _NAME))
_read = lru_cache(maxsize=4)(SETTINGS.read)


class SettingsRepository(Repository):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._known: Settings | None = None

    def get(self) -> Settings:
        """Return the settings, which are read only once in a transaction."""
        if self._known is None:
            row = _GET.first(self._connection)
            self._known = _read(row.document if row else "{}")
        return self._known

    def suppose(self, new: Settings) -> None:
        """Check new settings, and have `get` return them in this transaction. Store nothing."""
        old = self.get().tariff.currency
        if old != new.tariff.currency and BankRepository(self._connection).in_use():
            raise InvalidSite(f"The bank's books are kept in {old}. Keep that as market.currency.")
        self._known = new

    def put(self, new: Settings) -> None:
        self.suppose(new)
        self._connection.execute(settings.delete().where(settings.c.name == _NAME))
        self._connection.execute(settings.insert().values(name=_NAME, document=SETTINGS.write(new)))
