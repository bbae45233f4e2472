"""The bank's books. Writers hold the lock of the tenant's bank account, taken after any pool's."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Literal, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import func, select
from sqlalchemy.dialects import postgresql, sqlite

from quartermaster.model.billing.bank_accounts import BankAccount, Charge, Holds
from quartermaster.model.billing.money import SMALLEST, rounded
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.documents import JsonFormat
from quartermaster.store.tables import SERIAL, Repository, UtcTime, metadata

# Amounts are whole millionths.
balances = sa.Table(
    "purses",
    metadata,
    sa.Column("tenant", sa.Text, sa.ForeignKey("accounts.name"), primary_key=True),
    sa.Column("available", sa.BigInteger, nullable=False),
    sa.Column("escrowed", sa.BigInteger, nullable=False),
    sa.Column("document", sa.Text, nullable=False),
    sa.CheckConstraint("available >= 0 AND escrowed >= 0", name="no_balance_below_zero"),
)

# Append-only. Each row is both entries of one movement.
transfers = sa.Table(
    "transfers",
    metadata,
    sa.Column("id", SERIAL, primary_key=True),
    sa.Column("at", UtcTime, nullable=False),
    sa.Column("tenant", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
    sa.Column("debit", sa.Text, nullable=False),
    sa.Column("credit", sa.Text, nullable=False),
    sa.Column("amount", sa.BigInteger, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("balance", sa.BigInteger, nullable=False),
    sa.Index("transfers_by_tenant", "tenant", "at"),
)

# A row goes once nothing more can move for its agreement or negotiation.
charges = sa.Table(
    "charges",
    metadata,
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("tenant", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
    sa.Column("due_at", UtcTime, nullable=False),
    sa.Column("document", sa.Text, nullable=False),
    sa.Index("charges_by_tenant", "tenant", "due_at"),
    sa.Index("charges_by_due_time", "due_at"),
)

_ACCOUNT = JsonFormat(TypeAdapter(BankAccount))
_CHARGE: JsonFormat[Charge | Holds] = JsonFormat(TypeAdapter(Charge | Holds))
# The first two are the tenant's. The site's have no row to lock, so no tenant waits for another.
Book = Literal["available", "escrow", "funds", "revenue", "penalties"]


class Transfer(NamedTuple):
    at: datetime
    tenant: str
    debit: Book
    credit: Book
    amount: Decimal
    kind: str
    subject: str
    # What the tenant has available afterwards.
    balance: Decimal


class BankRepository(Repository):
    def lock(self, tenant: str) -> BankAccount:
        query = select(balances.c.document).where(balances.c.tenant == tenant).with_for_update()
        if (document := self._connection.scalar(query)) is None:
            dialect = sqlite if self._connection.dialect.name == "sqlite" else postgresql
            new = dialect.insert(balances).on_conflict_do_nothing()
            self._connection.execute(new, {"tenant": tenant, **_row(BankAccount())})
            document = self._connection.execute(query).scalar_one()
        return _ACCOUNT.read(document)

    def peek(self, tenant: str) -> BankAccount:
        """Return an account as it is stored, without locking or creating it."""
        document = self._connection.scalar(
            select(balances.c.document).where(balances.c.tenant == tenant)
        )
        return _ACCOUNT.read(document) if document else BankAccount()

    def is_open(self, tenant: str) -> bool:
        """Return whether the tenant has ever used its account."""
        query = select(balances.c.tenant).where(balances.c.tenant == tenant)
        return self._connection.scalar(query) is not None

    def put(self, tenant: str, account: BankAccount) -> None:
        self._connection.execute(
            balances.update().where(balances.c.tenant == tenant), _row(account)
        )

    def in_use(self) -> bool:
        return self._connection.scalar(select(transfers.c.id).limit(1)) is not None

    def record(self, transfer: Transfer) -> None:
        amounts = {
            "amount": _to_millionths(transfer.amount),
            "balance": _to_millionths(transfer.balance),
        }
        self._connection.execute(transfers.insert(), transfer._asdict() | amounts)

    def transfers(
        self, tenant: str, start: datetime, end: datetime, limit: int | None = None
    ) -> Iterator[Transfer]:
        query = select(*(transfers.c[name] for name in Transfer._fields))
        query = query.where(transfers.c.at >= start, transfers.c.at < end)
        query = query.where(transfers.c.tenant == tenant)
        for row in self._connection.execute(query.order_by(transfers.c.id).limit(limit)):
            amount, balance = _from_millionths(row.amount), _from_millionths(row.balance)
            yield Transfer(*row)._replace(amount=amount, balance=balance)

    def fees(self, start: datetime, end: datetime) -> list[tuple[str, str, Decimal]]:
        """Return the tenant, key and total fee of each agreement that is still stored."""
        whose = transfers.c.tenant, transfers.c.subject
        query = (
            select(*whose, func.sum(transfers.c.amount))
            .join(agreements, agreements.c.key == transfers.c.subject)
            .where(transfers.c.kind == "fee", transfers.c.at >= start, transfers.c.at < end)
            .group_by(*whose)
        )
        rows = self._connection.execute(query)
        return [(tenant, key, _from_millionths(int(total))) for tenant, key, total in rows]

    def totals(self) -> dict[str, Decimal]:
        """Return each book's total over all tenants."""
        sides = transfers.c.debit, transfers.c.credit
        totals: dict[str, int] = {}
        query = select(*sides, func.sum(transfers.c.amount)).group_by(*sides)
        for debit, credit, amount in self._connection.execute(query):
            totals[debit] = totals.get(debit, 0) - int(amount)
            totals[credit] = totals.get(credit, 0) + int(amount)
        return {book: _from_millionths(total) for book, total in totals.items()}

    def charge(self, agreement: str) -> Charge | None:
        return found if isinstance(found := self._charge_or_holds(agreement), Charge) else None

    def holds(self, negotiation: str) -> Holds:
        found = self._charge_or_holds(negotiation)
        return found if isinstance(found, Holds) else Holds({})

    def _charge_or_holds(self, subject: str) -> Charge | Holds | None:
        query = select(charges.c.document).where(charges.c.subject == subject)
        document = self._connection.scalar(query)
        return _CHARGE.read(document) if document else None

    def payer(self, subject: str) -> str | None:
        query = select(charges.c.tenant).where(charges.c.subject == subject)
        return self._connection.scalars(query).first()

    def put_charge(
        self, tenant: str, subject: str, charge: Charge | Holds, due_at: datetime
    ) -> None:
        self.remove_charge(subject)
        row = {"subject": subject, "tenant": tenant, "due_at": due_at}
        self._connection.execute(charges.insert(), row | {"document": _CHARGE.write(charge)})

    def remove_charge(self, subject: str) -> None:
        self._connection.execute(charges.delete().where(charges.c.subject == subject))

    def make_due(self, subject: str, now: datetime) -> None:
        """Have a charge settled soon. It waits for no lock, so it needs none on the account."""
        free = select(charges.c.subject).where(charges.c.subject == subject, charges.c.due_at > now)
        update = charges.update().values(due_at=now)
        self._connection.execute(
            update.where(charges.c.subject.in_(free.with_for_update(skip_locked=True)))
        )

    def due(self, now: datetime, tenant: str | None = None) -> list[tuple[str, str]]:
        """Return the tenant and subject of each charge or escrow that is due."""
        query = select(charges.c.tenant, charges.c.subject).where(charges.c.due_at <= now)
        query = query if tenant is None else query.where(charges.c.tenant == tenant)
        return [(row[0], row[1]) for row in self._connection.execute(query.order_by("due_at"))]


def _row(account: BankAccount) -> dict[str, object]:
    return {
        "available": _to_millionths(account.available),
        "escrowed": _to_millionths(account.escrowed),
        "document": _ACCOUNT.write(account),
    }


def _to_millionths(amount: Decimal) -> int:
    return int(amount / SMALLEST)


def _from_millionths(stored: int) -> Decimal:
    return rounded(stored * SMALLEST)
