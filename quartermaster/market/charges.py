"""Escrow, payment and refund for an agreement, from its booking to its end."""

from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from quartermaster.market.account_transaction import AccountTransaction
from quartermaster.market.cancellation_fee import cancellation_fee
from quartermaster.market.pricing import cost, period_after
from quartermaster.model.agreements.agreement import Agreement, State, earliest
from quartermaster.model.billing.bank_accounts import Charge

_ZERO = Decimal(0)
# The next period of a long agreement is billed this early, and tried again this often.
_BILLED_AHEAD, _BILLED_AGAIN = timedelta(days=1), timedelta(minutes=10)


def open_charge(txn: AccountTransaction, agreement: Agreement) -> None:
    """Charge for a new agreement or version. Until it is firm, its price is only escrowed."""
    if not txn.has_bank or (price := agreement.price) is None or price.basis is None:
        return
    escrowed = _ZERO if _is_firm(agreement) else price.amount
    txn.move("escrow" if escrowed else "payment", price.amount, agreement.key)
    charge = Charge(
        amount=price.amount,
        basis=price.basis,
        is_periodic=price.per is not None,
        escrowed=escrowed,
        pending=agreement.state is State.PENDING,
    )
    _save(txn, agreement, charge)


def update_charge(txn: AccountTransaction, agreement: Agreement) -> bool:
    """Settle after a renewal, an approval, an end or a due date. Return False if it is unpaid."""
    if (charge := txn.repository.charge(agreement.key)) is None:
        return True
    if not agreement.state.holds_capacity:
        _end(txn, agreement, charge)
        return True
    if charge.pending and agreement.state is State.OBSERVED:
        charge = _approved(txn, agreement, charge)
    if _is_firm(agreement):
        txn.move("release", charge.escrowed, agreement.key)
        txn.move("payment", charge.escrowed, agreement.key)
        charge = replace(charge, escrowed=_ZERO, shortened_at=None)
    else:
        charge = replace(charge, shortened_at=charge.shortened_at or txn.now)
    if (due := _next_bill(agreement, charge)) and due <= txn.now:
        return _bill_next_period(txn, agreement, charge)
    _save(txn, agreement, charge)
    return True


def replace_charge(txn: AccountTransaction, old: Agreement, new: Agreement) -> None:
    """Refund the rest of the old version, less any cancellation fee, and charge for the new."""
    if charge := txn.repository.charge(old.key):
        # The new price counts from when it was offered.
        offered = new.price.basis.start if new.price and new.price.basis else txn.now
        _close(txn, old, charge, min(txn.now, offered), new)
    open_charge(txn, new)


def unused_amount(agreement: Agreement, charge: Charge, since: datetime) -> Decimal:
    if since <= charge.basis.start:
        return charge.amount
    return min(cost(agreement.parts, charge.basis, since, charge.basis.end), charge.amount)


def _end(txn: AccountTransaction, agreement: Agreement, charge: Charge) -> None:
    ended = min(txn.now, agreement.termination_time or txn.now)
    _close(txn, agreement, charge, charge.basis.start if charge.pending else ended)


def _close(
    txn: AccountTransaction,
    agreement: Agreement,
    charge: Charge,
    since: datetime,
    new_version: Agreement | None = None,
) -> None:
    """Keep the price of the time up to `since`, and give back the rest."""
    rest, key = unused_amount(agreement, charge, since), agreement.key
    if charge.escrowed:
        txn.move("release", charge.escrowed, key)
        txn.move("payment", charge.escrowed - rest, key)
    else:
        fee = cancellation_fee(txn.bank, agreement, charge, rest, txn.now, new_version)
        txn.refund(rest, fee, key)
    txn.repository.remove_charge(key)


def _approved(txn: AccountTransaction, agreement: Agreement, charge: Charge) -> Charge:
    """Return the charge without the time that passed before approval, which is free."""
    rest = unused_amount(agreement, charge, txn.now)
    txn.move("release", charge.escrowed - rest, agreement.key)
    basis = replace(charge.basis, start=max(charge.basis.start, txn.now))
    return Charge(amount=rest, basis=basis, is_periodic=charge.is_periodic, escrowed=rest)


def _next_bill(agreement: Agreement, charge: Charge) -> datetime | None:
    paid_until, last = charge.basis.end, agreement.termination_time
    goes_on = charge.is_periodic and (last is None or paid_until < last)
    return paid_until - _BILLED_AHEAD if goes_on else None


def _bill_next_period(txn: AccountTransaction, agreement: Agreement, charge: Charge) -> bool:
    paid_until = charge.basis.end
    if not txn.has_bank:
        if txn.now < paid_until:
            _save(txn, agreement, charge, paid_until)
        else:
            _end(txn, agreement, charge)
        return True
    longer = replace(charge.basis, end=period_after(paid_until, agreement.last_moment))
    amount = cost(agreement.parts, longer, paid_until, longer.end)
    if amount > txn.bank_account.available:
        _save(txn, agreement, charge, min(txn.now + _BILLED_AGAIN, paid_until))
        return txn.now < paid_until
    # A first period may cost nothing, and so leave nothing in escrow.
    is_escrowed = bool(charge.escrowed) or charge.pending
    txn.move("escrow" if is_escrowed else "payment", amount, agreement.key)
    total = charge.amount + amount
    escrowed = total if is_escrowed else _ZERO
    _save(txn, agreement, replace(charge, amount=total, basis=longer, escrowed=escrowed))
    return True


def _save(
    txn: AccountTransaction, agreement: Agreement, charge: Charge, due: datetime | None = None
) -> None:
    due = earliest(due or _next_bill(agreement, charge), agreement.termination_time)
    txn.repository.put_charge(txn.tenant, agreement.key, charge, due or txn.now)


def _is_firm(agreement: Agreement) -> bool:
    return agreement.state is State.OBSERVED and agreement.termination_time == agreement.last_moment
