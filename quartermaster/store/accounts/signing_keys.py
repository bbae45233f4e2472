"""The site's signing keys, and the signed requests that it has seen. Both are shared by servers."""

from datetime import datetime
from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy import Connection, exc, select

from quartermaster.model.certificates import Certificate, Signer, as_pem, read_certificates
from quartermaster.store.key_file import KeyFile
from quartermaster.store.tables import Repository, UtcTime, metadata

site_keys = sa.Table(
    "site_keys",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("certificate", sa.Text, nullable=False),
    # Encrypted under the key file. Up to schema 0010 it was plain PEM.
    sa.Column("private_key", sa.Text),
)

seen_requests = sa.Table(
    "seen_requests",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("expires_at", UtcTime, nullable=False),
    sa.Index("seen_requests_by_expiry", "expires_at"),
)

_NEWEST_FIRST = select(site_keys).order_by(site_keys.c.id.desc())
# Loading an RSA key checks it, which takes far longer than signing.
_signer = lru_cache(maxsize=8)(Signer.from_pem)
_PLAIN = "-----BEGIN"


def encrypted(stored: str, key_file: KeyFile, former: KeyFile | None = None) -> str:
    """Encrypt a stored key under the key file, if it is plain or the former file opens it."""
    if stored.startswith(_PLAIN):
        return key_file.encrypt(stored)
    plain = former.decrypt(stored) if former else None
    return key_file.encrypt(plain) if plain else stored


class SigningKeyRepository(Repository):
    def __init__(self, connection: Connection, file: KeyFile) -> None:
        super().__init__(connection)
        self.file = file

    def exists(self) -> bool:
        return self._connection.execute(_NEWEST_FIRST.limit(1)).first() is not None

    def signer(self) -> Signer | None:
        """Return the newest key, or None if there is none that the key file opens."""
        row = self._connection.execute(_NEWEST_FIRST.limit(1)).first()
        if row and row.private_key and (pem := self.file.decrypt(row.private_key)):
            return _signer(row.certificate.encode(), pem.encode())
        return None

    def plain_keys(self) -> dict[int, str]:
        query = select(site_keys).where(site_keys.c.private_key.startswith(_PLAIN))
        return {row.id: row.private_key for row in self._connection.execute(query)}

    def encrypt_plain_keys(self) -> bool:
        """Encrypt what an earlier release stored. Return whether there was anything."""
        plain = self.plain_keys()
        for id, pem in plain.items():
            row = site_keys.update().where(site_keys.c.id == id)
            self._connection.execute(row.values(private_key=self.file.encrypt(pem)))
        return bool(plain)

    def certificates(self) -> list[Certificate]:
        rows = self._connection.execute(_NEWEST_FIRST)
        return [read_certificates(row.certificate.encode())[0] for row in rows]

    def replace(self, signer: Signer) -> None:
        """Store a new key and erase the earlier ones. Their certificates stay, for verifying."""
        self._connection.execute(site_keys.update().values(private_key=None))
        key = self.file.encrypt(signer.key_pem())
        row = {"certificate": as_pem(signer.certificate), "private_key": key}
        self._connection.execute(site_keys.insert(), row)

    def is_first_sight(self, digest: str, until: datetime, forget_before: datetime) -> bool:
        self._connection.execute(
            seen_requests.delete().where(seen_requests.c.expires_at < forget_before)
        )
        try:
            self._connection.execute(
                seen_requests.insert(), {"digest": digest, "expires_at": until}
            )
        except exc.IntegrityError:
            return False
        return True
