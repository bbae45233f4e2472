"""Stored accounts."""

from sqlalchemy import Connection, bindparam, exc, select

from quartermaster.model.accounts import Account
from quartermaster.model.errors import InvalidSite
from quartermaster.store.tables import accounts

_HASH = select(accounts.c.password_hash).where(accounts.c.name == bindparam("name"))
# Not a full lock on the key: bookings that refer to the account go on meanwhile.
_LOCK = _HASH.with_for_update(key_share=True)


class Accounts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, account: Account, password_hash: str) -> None:
        try:
            self._connection.execute(
                accounts.insert().values(name=account.name, password_hash=password_hash)
            )
        except exc.IntegrityError:
            raise InvalidSite(
                f'The user "{account.name}" exists. Change its password, or pick another name.'
            ) from None

    def set_password_hash(self, name: str, password_hash: str) -> None:
        self._connection.execute(
            accounts.update().where(accounts.c.name == name).values(password_hash=password_hash)
        )

    def lock(self, name: str) -> None:
        self._connection.execute(_LOCK, {"name": name}).all()

    def password_hash(self, name: str) -> str | None:
        found: str | None = self._connection.scalar(_HASH, {"name": name})
        return found

    def all(self) -> list[Account]:
        names = self._connection.scalars(select(accounts.c.name).order_by(accounts.c.name))
        return [Account(name) for name in names]
