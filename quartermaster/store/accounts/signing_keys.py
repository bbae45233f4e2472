"""The site's signing keys, and the signed requests that it has seen. Both are shared by servers."""

from datetime import datetime
from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy import exc, select

from quartermaster.model.certificates import Certificate, Signer, as_pem, read_certificates
from quartermaster.store.tables import Repository, UtcTime, metadata

site_keys = sa.Table(
    "site_keys",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("certificate", sa.Text, nullable=False),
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


class SigningKeyRepository(Repository):
    def signer(self) -> Signer | None:
        row = self._connection.execute(_NEWEST_FIRST.limit(1)).first()
        return _signer(row.certificate.encode(), row.private_key.encode()) if row else None

    def certificates(self) -> list[Certificate]:
        rows = self._connection.execute(_NEWEST_FIRST)
        return [read_certificates(row.certificate.encode())[0] for row in rows]

    def replace(self, signer: Signer) -> None:
        """Store a new key and erase the earlier ones. Their certificates stay, for verifying."""
        self._connection.execute(site_keys.update().values(private_key=None))
        row = {"certificate": as_pem(signer.certificate), "private_key": signer.key_pem()}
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
