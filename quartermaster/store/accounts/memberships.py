"""Who is a member of which project, and the subscriptions that members made for it."""

import sqlalchemy as sa
from sqlalchemy import ColumnElement, exists, select

from quartermaster.model.accounts import Membership, MembershipSource, ProjectRole
from quartermaster.store.agreements.negotiations import negotiations
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.billing.bank import transfers
from quartermaster.store.notifications.subscriptions import subscriptions
from quartermaster.store.tables import Repository, metadata

memberships = sa.Table(
    "memberships",
    metadata,
    sa.Column("project", sa.Text, sa.ForeignKey("accounts.name"), primary_key=True),
    sa.Column("member", sa.Text, sa.ForeignKey("accounts.name"), primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Index("memberships_by_member", "member"),
)

member_subscriptions = sa.Table(
    "member_subscriptions",
    metadata,
    sa.Column(
        "subscription",
        sa.Text,
        sa.ForeignKey("subscriptions.key", ondelete="CASCADE"),
        primary_key=True,
    ),
    sa.Column("member", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
)


class MembershipRepository(Repository):
    def put(self, membership: Membership) -> None:
        project, user = membership.project, membership.user
        self.remove(project, user)
        row = {"role": membership.role.value, "source": membership.source.value}
        self._connection.execute(memberships.insert(), row | {"project": project, "member": user})

    def remove(self, project: str, user: str) -> None:
        self._connection.execute(memberships.delete().where(_one(project, user)))

    def get(self, project: str, user: str) -> Membership | None:
        found = self._where(_one(project, user)) if f"{project}{user}".isprintable() else []
        return found[0] if found else None

    def of_project(self, project: str) -> list[Membership]:
        return self._where(memberships.c.project == project)

    def of_user(self, user: str) -> list[Membership]:
        return self._where(memberships.c.member == user)

    def all(self) -> list[Membership]:
        return self._where(sa.true())

    def tenant_at(self, key: str) -> str | None:
        """Return whose agreement, negotiation or subscription has this key."""
        tables = (agreements, negotiations, subscriptions)
        query = sa.union_all(*(select(t.c.tenant).where(t.c.key == key) for t in tables))
        return self._connection.scalar(query) if key.isprintable() else None

    def has_booked_or_paid(self, tenant: str) -> bool:
        used = (exists().where(table.c.tenant == tenant) for table in (agreements, transfers))
        return bool(self._connection.scalar(select(sa.or_(*used))))

    def add_subscription(self, key: str, user: str) -> None:
        self._connection.execute(
            member_subscriptions.insert(), {"subscription": key, "member": user}
        )

    def subscriptions_of(self, project: str, user: str) -> list[str]:
        query = (
            select(subscriptions.c.key)
            .join(member_subscriptions)
            .where(subscriptions.c.tenant == project, member_subscriptions.c.member == user)
        )
        return list(self._connection.scalars(query))

    def _where(self, condition: ColumnElement[bool]) -> list[Membership]:
        query = select(memberships).where(condition).order_by(*memberships.primary_key)
        return [
            Membership(row.project, row.member, ProjectRole(row.role), MembershipSource(row.source))
            for row in self._connection.execute(query)
        ]


def _one(project: str, user: str) -> ColumnElement[bool]:
    return (memberships.c.project == project) & (memberships.c.member == user)
