"""Stored links from the subjects of an OpenID Connect provider to their accounts."""

from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import select

from quartermaster.store.tables import Repository, metadata

subjects = sa.Table(
    "oidc_subjects",
    metadata,
    sa.Column("issuer", sa.Text, primary_key=True),
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("account", sa.Text, sa.ForeignKey("accounts.name"), nullable=False, unique=True),
    # Set while a group makes the account an operator: the role to go back to.
    sa.Column("former_role", sa.Text),
)


class Link(NamedTuple):
    account: str
    former_role: str | None


class OidcSubjectRepository(Repository):
    def get(self, issuer: str, subject: str) -> Link | None:
        query = select(subjects.c.account, subjects.c.former_role).where(
            subjects.c.issuer == issuer, subjects.c.subject == subject
        )
        row = self._connection.execute(query).first()
        return Link(*row) if row else None

    def is_linked(self, account: str) -> bool:
        query = select(subjects.c.account).where(subjects.c.account == account)
        return self._connection.scalar(query) is not None

    def add(self, issuer: str, subject: str, account: str) -> None:
        self._connection.execute(
            subjects.insert().values(issuer=issuer, subject=subject, account=account)
        )

    def set_former_role(self, account: str, role: str | None) -> None:
        self._connection.execute(
            subjects.update().where(subjects.c.account == account).values(former_role=role)
        )
