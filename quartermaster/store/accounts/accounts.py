"""Stored accounts, and what each signs in with."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Row, bindparam, exc, select

from quartermaster.model.accounts import Account, Role
from quartermaster.model.certificates import (
    Certificate,
    CertificateId,
    as_pem,
    fingerprint,
    ids_of,
    read_certificates,
)
from quartermaster.model.errors import InvalidSite
from quartermaster.store.precompiled import Precompiled
from quartermaster.store.tables import Repository, UtcTime, metadata

accounts = sa.Table(
    "accounts",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("disabled", sa.Boolean, nullable=False),
    sa.Column("password_hash", sa.Text),
    sa.Column("old_hash", sa.Text),
    sa.Column("old_hash_until", UtcTime),
    sa.Column("is_project", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("projects_only", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("default_project", sa.Text),
)

certificates = sa.Table(
    "certificates",
    metadata,
    sa.Column("fingerprint", sa.Text, primary_key=True),
    sa.Column("serial", sa.Text, nullable=False),
    sa.Column("account", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
    sa.Column("pem", sa.Text, nullable=False),
    sa.Column("thumbprint", sa.Text, nullable=False, server_default=""),
    sa.Column("key_identifier", sa.Text, nullable=False, server_default=""),
    sa.Index("certificates_by_serial", "serial"),
    sa.Index("certificates_by_thumbprint", "thumbprint"),
    sa.Index("certificates_by_key_identifier", "key_identifier"),
)

_FIELDS = ("name", "role", "disabled", "is_project", "projects_only", "default_project")
_NAMED = select(accounts).where(accounts.c.name == bindparam("name"))
_GET = Precompiled(_NAMED)
# Not a full lock on the key: bookings that refer to the account go on meanwhile.
_LOCK = Precompiled(_NAMED.with_for_update(key_share=True))
_HOLDERS = select(accounts, certificates.c.pem).join(certificates).order_by(accounts.c.name)


@dataclass(frozen=True)
class StoredLogin:
    account: Account
    # The current hash, and the one before it while that still counts.
    hashes: tuple[str, ...]


class AccountRepository(Repository):
    def add(self, account: Account, password_hash: str | None) -> None:
        try:
            row = {name: getattr(account, name) for name in _FIELDS}
            self._connection.execute(accounts.insert(), row | {"password_hash": password_hash})
        except exc.IntegrityError:
            raise InvalidSite(
                f'The user "{account.name}" exists. Change its password, or pick another name.'
            ) from None

    def put(self, account: Account) -> None:
        self._update(account.name, role=account.role.value, disabled=account.disabled)

    def get(self, name: str) -> Account | None:
        row = _GET.first(self._connection, name=name) if name.isprintable() else None
        return None if row is None else _account(row)

    def set_default_project(self, name: str, project: str | None) -> None:
        self._update(name, default_project=project)

    def set_projects_only(self, name: str, projects_only: bool) -> None:
        self._update(name, projects_only=projects_only)

    def make_project(self, name: str) -> None:
        """Turn a user into a project, and drop its passwords and certificates."""
        self._update(name, is_project=True, password_hash=None, old_hash=None, default_project=None)
        self._connection.execute(certificates.delete().where(certificates.c.account == name))

    def set_password_hash(self, name: str, new: str, old_until: datetime | None) -> None:
        old = accounts.c.password_hash if old_until else None
        self._update(name, password_hash=new, old_hash=old, old_hash_until=old_until)

    def lock(self, name: str) -> None:
        _LOCK.run(self._connection, name=name)

    def login(self, name: str, now: datetime) -> StoredLogin | None:
        if (row := _GET.first(self._connection, name=name)) is None:
            return None
        old = row.old_hash if row.old_hash_until and now < row.old_hash_until else None
        return StoredLogin(_account(row), tuple(filter(None, (row.password_hash, old))))

    def all(self) -> list[Account]:
        rows = self._connection.execute(select(accounts).order_by(accounts.c.name))
        return list(map(_account, rows))

    def add_certificate(self, name: str, certificate: Certificate) -> None:
        row = {**ids_of(certificate), "account": name, "pem": as_pem(certificate)}
        try:
            self._connection.execute(certificates.insert(), row)
        except exc.IntegrityError:
            raise InvalidSite(
                "That certificate is registered already. It can have one user."
            ) from None

    def remove_certificate(self, certificate: Certificate) -> None:
        self._connection.execute(
            certificates.delete().where(certificates.c.fingerprint == fingerprint(certificate))
        )

    def certificates(self, id: CertificateId | None = None) -> list[tuple[Account, Certificate]]:
        """Return all certificates, or those with this id."""
        query = _HOLDERS if id is None else _HOLDERS.where(certificates.c[id.kind] == id.value)
        rows = self._connection.execute(query)
        return [(_account(row), read_certificates(row.pem.encode())[0]) for row in rows]

    def _update(self, name: str, **values: object) -> None:
        self._connection.execute(accounts.update().where(accounts.c.name == name).values(values))


def _account(row: Row[*tuple[Any, ...]]) -> Account:
    return Account(
        row.name,
        Role(row.role),
        bool(row.disabled),
        bool(row.is_project),
        bool(row.projects_only),
        row.default_project,
    )
