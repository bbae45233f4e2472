"""Best effort: a burst beyond the allowance, which counts in quotas and costs the pool's price."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise

from quartermaster.market.account_transaction import account_transaction
from quartermaster.market.pricing import Prices
from quartermaster.model.agreements.parts import constant_part
from quartermaster.model.billing.money import InsufficientFunds, describe_balance
from quartermaster.model.delivery.bursts import POLLING_DELAY, BestEffortUse, PartKey
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, HOUR, to_time
from quartermaster.policy.rules import Rules
from quartermaster.store.database import Repositories

# Funds and quotas are checked this often.
CHECK_EVERY = timedelta(minutes=1)


def priced_use(
    prices: Prices, key: PartKey, pool: str, tenant: str, amount: float, start: int, end: int
) -> Iterator[BestEffortUse]:
    """Yield a steady amount of best effort between two instants, cut at midnight UTC."""
    for opens, closes in pairwise([start, *range(start - start % DAY + DAY, end, DAY), end]):
        price = prices.of_span(pool, amount, to_time(opens), to_time(closes))
        yield BestEffortUse(
            **key._asdict(),
            pool=pool,
            tenant=tenant,
            start=to_time(opens),
            end=to_time(closes),
            unit_hours=amount * (closes - opens) / HOUR,
            price=price.amount if price else None,
            currency=price.currency if price else None,
        )


def refusal(
    records: Repositories,
    pool: Pool,
    tenant: str,
    amount: float,
    unbilled: Decimal,
    now: datetime,
) -> QuartermasterError | None:
    """Return why a tenant cannot have this much best effort in all, or None if it can."""
    # They must cover the use since the last check, which is not recorded yet, the use up to the
    # next one, and then the grace.
    pools, end = {pool.name: pool}, now + 2 * (CHECK_EVERY + POLLING_DELAY) + pool.grace
    part = constant_part(pool.name, amount, now, end)
    if breach := Rules(records, tenant, pools, now, best_effort=True).refusal([part], True):
        return breach
    bank = records.settings.get().tariff.bank
    price = Prices(records, pools, now).of_span(pool.name, amount, now, end) if bank else None
    if bank is None or price is None:
        return None
    account = records.bank.peek(tenant)
    account.catch_up(bank.funding_of(tenant), now)
    if (funds := account.available - unbilled) >= price.amount:
        return None
    return InsufficientFunds(
        f"Beyond the allowance, this costs at least {price}, and "
        f'"{tenant}" has {describe_balance(max(funds, Decimal(0)))}. '
        "Ask for less, or wait for funding."
    )


def bill(
    records: Repositories, tenant: str, agreement: str, amount: Decimal, now: datetime
) -> Decimal:
    """Take as much of the amount as the tenant has. Returns the rest, which stays owed."""
    with account_transaction(records, tenant, now) as transaction:
        paid = min(amount, transaction.bank_account.available)
        transaction.move("payment", paid, agreement)
    return amount - paid
