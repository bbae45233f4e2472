"""Escrow, payment and refund for an agreement, from its booking to its end."""

from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from quartermaster.market.account_transaction import AccountTransaction
from quartermaster.market.accrual import Cuts, price_of_cuts
from quartermaster.market.cancellation_fee import cancellation_fee
from quartermaster.market.pricing import cost, period_after
from quartermaster.model.agreements.agreement import Agreement, State, earliest
from quartermaster.model.billing.bank_accounts import Charge
from quartermaster.model.billing.costs import Costs
from quartermaster.model.billing.prices import Basis

_ZERO = Decimal(0)
# A long agreement's next period is billed this early. What is unpaid is tried again this often.
_BILLED_AHEAD, _BILLED_AGAIN = timedelta(days=1), timedelta(minutes=10)


def open_charge(
    txn: AccountTransaction, agreement: Agreement, cuts: Cuts, earlier: Charge | None = None
) -> Costs:
    """Charge for a new agreement or version. Until it is firm, its price is only escrowed."""
    if not txn.has_bank or (price := agreement.price) is None or price.basis is None:
        return txn.costs()
    # A bid may meet planned maintenance. A new version counts from its offer, and so may have
    # been cut until now.
    until = price.basis.end if agreement.bid else txn.now
    waived = min(price_of_cuts(agreement, cuts, price.basis.start, until), price.amount)
    amount = price.amount - waived
    escrowed = _ZERO if _is_firm(agreement) else amount
    txn.move("escrow" if escrowed else "payment", amount, agreement.key)
    charge = Charge(
        amount=price.amount,
        basis=price.basis,
        is_periodic=price.per is not None,
        escrowed=escrowed,
        pending=agreement.state is State.PENDING,
        waived=waived,
        free_until=earlier.free_until if earlier else None,
        is_binding=earlier is not None and (earlier.is_binding or earlier.is_paid),
    )
    _save(txn, agreement, _with_lifetime(txn, agreement, charge))
    return replace(txn.costs(amount), in_escrow=bool(escrowed))


def update_charge(
    txn: AccountTransaction, agreement: Agreement, cuts: Cuts, *, by_site: bool = False
) -> bool:
    """Settle after a renewal, an approval, a cut, an end or a due date.

    Return False if its present period is unpaid. An end `by_site` costs no fee.
    """
    if (charge := txn.repository.charge(agreement.key)) is None:
        return True
    if not agreement.state.holds_capacity:
        fee = _ZERO if by_site else cancellation_fee(txn.bank, agreement, charge, cuts, txn.now)
        _end(txn, agreement, charge, cuts, fee)
        return True
    if charge.pending and agreement.state is State.OBSERVED:
        charge = _approved(txn, agreement, charge, cuts)
    charge = _with_lifetime(txn, agreement, charge)
    price = _price_until(agreement, charge, cuts, charge.basis.end)
    charge = _adjusted(txn, agreement, charge, price)
    if _is_firm(agreement):
        txn.move("release", charge.escrowed, agreement.key)
        txn.move("payment", charge.escrowed, agreement.key)
        charge = replace(charge, escrowed=_ZERO, shortened_at=None)
    if (due := _next_bill(agreement, charge)) and due <= txn.now:
        return _bill_next_period(txn, agreement, charge, cuts)
    is_owed = txn.has_bank and charge.collected < price
    _save(txn, agreement, charge, earliest(due, txn.now + _BILLED_AGAIN) if is_owed else None)
    return True


def replace_charge(txn: AccountTransaction, old: Agreement, new: Agreement, cuts: Cuts) -> Costs:
    """Refund the rest of the old version, less any cancellation fee, and charge for the new."""
    if charge := txn.repository.charge(old.key):
        # The new price counts from when it was offered.
        offered = new.price.basis.start if new.price and new.price.basis else txn.now
        fee = cancellation_fee(txn.bank, old, charge, cuts, txn.now, new)
        price = _price_until(old, charge, cuts, min(txn.now, offered))
        txn.move("payment", _close(txn, old, charge, price, fee), old.key)
    return open_charge(txn, new, cuts, charge)


def unused_amount(
    txn: AccountTransaction, agreement: Agreement, charge: Charge, cuts: Cuts
) -> Decimal:
    """Return how much of what is paid or escrowed is for the time from now on."""
    return charge.collected - _price_until(agreement, charge, cuts, txn.now)


def _cost_from(agreement: Agreement, charge: Charge, since: datetime) -> Decimal:
    if since <= charge.basis.start:
        return charge.amount
    return min(cost(agreement.parts, charge.basis, since, charge.basis.end), charge.amount)


def _price_until(agreement: Agreement, charge: Charge, cuts: Cuts, until: datetime) -> Decimal:
    """Return the price of the charged time before `until`, less what the site has cut of it."""
    taken = price_of_cuts(agreement, cuts, charge.basis.start, min(until, charge.basis.end))
    return max(charge.amount - _cost_from(agreement, charge, until) - taken, _ZERO)


def _with_lifetime(txn: AccountTransaction, agreement: Agreement, charge: Charge) -> Charge:
    """Note whether the agreement is still a short hold. Renewals do not start that time anew."""
    if charge.pending:
        return charge
    short = max(txn.allowance.idle_holding, txn.allowance.hold_time)
    free_until, until = charge.free_until or txn.now + short, agreement.termination_time
    is_long = _is_firm(agreement) or until is None or free_until < until
    return replace(charge, free_until=free_until, is_binding=charge.is_binding or is_long)


def _adjusted(
    txn: AccountTransaction, agreement: Agreement, charge: Charge, price: Decimal
) -> Charge:
    """Give back what was collected above the price, or take what the tenant has of the rest."""
    key, more, in_escrow = agreement.key, price - charge.collected, _in_escrow(agreement, charge)
    if more > 0:
        more = min(more, txn.bank_account.available) if txn.has_bank else _ZERO
        txn.move("escrow" if in_escrow else "payment", more, key)
    elif in_escrow:
        txn.move("release", -more, key)
    elif more:
        more = -txn.refund(-more, _ZERO, key)
    escrowed = charge.escrowed + more if in_escrow else _ZERO
    return replace(charge, waived=charge.waived - more, escrowed=escrowed)


def _in_escrow(agreement: Agreement, charge: Charge) -> bool:
    """Return whether more money for the agreement is escrowed, and not paid."""
    return bool(charge.escrowed) or not (charge.is_paid or _is_firm(agreement))


def _end(
    txn: AccountTransaction, agreement: Agreement, charge: Charge, cuts: Cuts, fee: Decimal
) -> None:
    ended = min(txn.now, agreement.termination_time or txn.now)
    price = _ZERO if charge.pending else _price_until(agreement, charge, cuts, ended)
    owed = _close(txn, agreement, charge, price, fee)
    txn.move("payment", paid := min(owed, txn.bank_account.available), agreement.key)
    if owed := owed - paid:
        # It covers no time that could be refunded or cut.
        past = Basis({}, charge.basis.start, charge.basis.start)
        debt = Charge(amount=owed, waived=owed, basis=past, is_periodic=False, escrowed=_ZERO)
        txn.repository.put_charge(txn.tenant, agreement.key, debt, txn.now + _BILLED_AGAIN)


def _close(
    txn: AccountTransaction, agreement: Agreement, charge: Charge, price: Decimal, fee: Decimal
) -> Decimal:
    """Keep the price and the fee, and give back the rest. Return what is still owed."""
    rest, key = max(charge.collected - price, _ZERO), agreement.key
    fee = min(fee, rest)
    txn.move("release", charge.escrowed, key)
    if charge.escrowed and not fee:
        txn.move("payment", charge.escrowed - rest, key)
    else:
        txn.move("payment", charge.escrowed, key)
        txn.refund(rest, fee, key)
    txn.repository.remove_charge(key)
    return max(price - charge.collected, _ZERO) if txn.has_bank else _ZERO


def _approved(txn: AccountTransaction, agreement: Agreement, charge: Charge, cuts: Cuts) -> Charge:
    """Return the charge without the time that passed before approval, which is free."""
    rest = _cost_from(agreement, charge, txn.now)
    basis = replace(charge.basis, start=max(charge.basis.start, txn.now))
    taken = min(price_of_cuts(agreement, cuts, basis.start, basis.end), rest)
    escrowed = min(charge.escrowed, rest - taken)
    txn.move("release", charge.escrowed - escrowed, agreement.key)
    return replace(
        charge, amount=rest, basis=basis, escrowed=escrowed, waived=rest - escrowed, pending=False
    )


def _next_bill(agreement: Agreement, charge: Charge) -> datetime | None:
    paid_until, last = charge.basis.end, agreement.termination_time
    goes_on = charge.is_periodic and (last is None or paid_until < last)
    return paid_until - _BILLED_AHEAD if goes_on else None


def _bill_next_period(
    txn: AccountTransaction, agreement: Agreement, charge: Charge, cuts: Cuts
) -> bool:
    paid_until = charge.basis.end
    if not txn.has_bank:
        if txn.now < paid_until:
            _save(txn, agreement, charge, paid_until)
        else:
            _end(txn, agreement, charge, cuts, _ZERO)
        return True
    basis = replace(charge.basis, end=period_after(paid_until, agreement.last_moment))
    more = cost(agreement.parts, basis, paid_until, basis.end)
    longer = replace(charge, amount=charge.amount + more, basis=basis, waived=charge.waived + more)
    price = _price_until(agreement, longer, cuts, basis.end)
    if price - longer.collected > txn.bank_account.available:
        _save(txn, agreement, charge, min(txn.now + _BILLED_AGAIN, paid_until))
        return txn.now < paid_until
    _save(txn, agreement, _adjusted(txn, agreement, longer, price))
    return True


def _save(
    txn: AccountTransaction, agreement: Agreement, charge: Charge, due: datetime | None = None
) -> None:
    due = earliest(due or _next_bill(agreement, charge), agreement.termination_time)
    txn.repository.put_charge(txn.tenant, agreement.key, charge, due or txn.now)


def _is_firm(agreement: Agreement) -> bool:
    return agreement.state is State.OBSERVED and agreement.termination_time == agreement.last_moment
