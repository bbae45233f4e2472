"""Where each person's notices go."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Row, select

from quartermaster.model.accounts import Role
from quartermaster.model.notices import Contact, NoticeKind
from quartermaster.store.accounts.accounts import accounts
from quartermaster.store.tables import Repository, metadata

contacts = sa.Table(
    "contacts",
    metadata,
    sa.Column("person", sa.Text, sa.ForeignKey("accounts.name"), primary_key=True),
    sa.Column("address", sa.Text),
    sa.Column("address_is_chosen", sa.Boolean, nullable=False),
    sa.Column("channel", sa.Text),
    sa.Column("timezone", sa.Text),
    sa.Column("kinds_off", sa.JSON, nullable=False),
)


class ContactRepository(Repository):
    def get(self, person: str) -> Contact:
        row = self._connection.execute(select(contacts).where(contacts.c.person == person)).first()
        return _contact(row) if row else Contact(person=person)

    def put(self, contact: Contact) -> None:
        row = {name: value for name, value in vars(contact).items() if name != "off"}
        self._connection.execute(contacts.delete().where(contacts.c.person == contact.person))
        self._connection.execute(contacts.insert(), row | {"kinds_off": sorted(contact.off)})

    def of_people(self, people: Collection[str]) -> list[Contact]:
        return self._enabled(contacts.c.person.in_(people))

    def of_operators(self) -> list[Contact]:
        return self._enabled(accounts.c.role == Role.OPERATOR.value)

    def _enabled(self, chosen: ColumnElement[bool]) -> list[Contact]:
        people = ~accounts.c.disabled, ~accounts.c.is_project
        query = select(contacts).join(accounts).where(chosen, *people)
        return list(map(_contact, self._connection.execute(query.order_by(contacts.c.person))))


def _contact(row: Row[*tuple[Any, ...]]) -> Contact:
    return Contact(
        person=row.person,
        address=row.address,
        address_is_chosen=row.address_is_chosen,
        channel=row.channel,
        timezone=row.timezone,
        off=frozenset(map(NoticeKind, row.kinds_off)),
    )
