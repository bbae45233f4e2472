"""Money, notices and changes around a pool in which tenants burst."""

from decimal import Decimal
from types import SimpleNamespace

from quartermaster.model.billing.money import Bank
from quartermaster.model.billing.prices import Tariff
from quartermaster.services.billing.bank import balance, deposit
from quartermaster.services.delivery.acquisition import acquire, release
from tests.support.bargaining import Talks
from tests.support.enforcing import hour
from tests.support.notices import HOOKS, drain, listen
from tests.support.parts import ALICE

MONTH, MINUTE = 28 * 24, 1 / 60


def open_bank(yard, **funds):
    """A node costs 1 EUR an hour."""
    yard.configure(tariff=Tariff(currency="EUR", rates={"compute": Decimal(1)}, bank=Bank()))
    for tenant, amount in funds.items():
        deposit(yard.site, tenant, Decimal(amount), "", yard.now)


def funds(yard, tenant="alice"):
    return float(balance(yard.site, tenant, yard.now).available)


def best_effort_hours(yard, tenant="alice"):
    with yard.site.reading() as records:
        rows = records.best_effort.in_pool("compute", hour(-24), hour(24_000), [tenant])
    return sum(row.unit_hours for row in rows)


def take(yard, key, amount, at=None, by=ALICE):
    """Acquire, or release an amount below zero."""
    yard.now = yard.now if at is None else hour(at)
    return (acquire if amount > 0 else release)(yard.site, by, key, None, abs(amount), yard.now)


def hours_left(yard, key, at=None):
    """By amount, for how long it is still assured."""
    allowance = yard.delivery(key, at).allowance
    return {each.amount: round(each.left.total_seconds() / 3600, 2) for each in allowance}


def inbox(yard, *events, by=ALICE):
    """Subscribe. Returns a function that gives the notices since it was last called."""
    yard.configure(callback_urls=(HOOKS,))
    listen(yard.site, yard.now, *events, by=by)
    return lambda: drain(yard.site, yard.now)


def talks(yard, by=ALICE, agreement=None):
    return Talks(yard.site, SimpleNamespace(now=yard.now), by, agreement)


def change(yard, key, *parts, by=ALICE):
    """Renegotiate to exactly these terms. Returns the refusal, or None."""
    session = talks(yard, by, key)
    answer = session.ask(*parts)[0]
    if answer.refusal is None:
        session.commit(answer)
    return answer.refusal
