"""The money behind an agreement, from its booking to its end."""

from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from quartermaster.market.account_transaction import AccountTransaction
from quartermaster.market.pricing import cost, period_after
from quartermaster.model.agreements.agreement import Agreement, State, earliest
from quartermaster.model.agreements.parts import Part
from quartermaster.model.billing.bank_accounts import Charge
from quartermaster.model.billing.money import rounded

_NOTHING = Decimal(0)
# The next period of a long agreement is billed this early, and tried again this often.
_BILLED_AHEAD, _BILLED_AGAIN = timedelta(days=1), timedelta(minutes=10)


def open_charge(till: AccountTransaction, agreement: Agreement) -> None:
    """For a new agreement or version. Until it is firm, its price is only escrowed."""
    if not till.is_open or (price := agreement.price) is None or price.basis is None:
        return
    escrowed = _NOTHING if _is_firm(agreement) else price.amount
    till.move("escrow" if escrowed else "payment", price.amount, agreement.key)
    charge = Charge(
        amount=price.amount,
        basis=price.basis,
        is_periodic=price.per is not None,
        escrowed=escrowed,
        pending=agreement.state is State.PENDING,
    )
    _keep(till, agreement, charge)


def update_charge(till: AccountTransaction, agreement: Agreement) -> bool:
    """After it was renewed, approved or ended, or fell due. False if it is not paid for."""
    if (charge := till.books.charge(agreement.key)) is None:
        return True
    if not agreement.state.holds_capacity:
        _end(till, agreement, charge)
        return True
    if charge.pending and agreement.state is State.OBSERVED:
        charge = _approved(till, agreement, charge)
    if _is_firm(agreement):
        till.move("release", charge.escrowed, agreement.key)
        till.move("payment", charge.escrowed, agreement.key)
        charge = replace(charge, escrowed=_NOTHING, shortened_at=None)
    else:
        charge = replace(charge, shortened_at=charge.shortened_at or till.now)
    if (due := _next_bill(agreement, charge)) and due <= till.now:
        return _bill_next_period(till, agreement, charge)
    _keep(till, agreement, charge)
    return True


def replace_charge(till: AccountTransaction, old: Agreement, new: Agreement) -> None:
    """The rest of the old version is refunded, less the fee on what is handed back."""
    if charge := till.books.charge(old.key):
        now, whole = till.now, _whole_parts(old)
        places = {(part.name, part.pool) for part in whole}
        staying = [part for part in new.parts if (part.name, part.pool) in places]
        was, stays = (
            cost(parts, charge.basis, now, now + till.bank.notice) for parts in (whole, staying)
        )
        # The new price counts from when it was offered.
        since = min(now, new.price.basis.start) if new.price and new.price.basis else now
        _close(till, old, charge, since, max(was - stays, _NOTHING))
    open_charge(till, new)


def unused_amount(agreement: Agreement, charge: Charge, since: datetime) -> Decimal:
    if since <= charge.basis.start:
        return charge.amount
    return min(cost(agreement.parts, charge.basis, since, charge.basis.end), charge.amount)


def _end(till: AccountTransaction, agreement: Agreement, charge: Charge) -> None:
    ended = min(till.now, agreement.termination_time or till.now)
    has_lapsed = ended < till.now or agreement.state is State.EXPIRED
    noticed = (charge.shortened_at or ended) if has_lapsed else ended
    at_short_notice = cost(_whole_parts(agreement), charge.basis, ended, noticed + till.bank.notice)
    _close(
        till, agreement, charge, charge.basis.start if charge.pending else ended, at_short_notice
    )


def _whole_parts(agreement: Agreement) -> list[Part]:
    """Only these bear a fee: a tenant may leave for free what the site has cut."""
    degraded = {each.part for each in agreement.degradations}
    return [part for part in agreement.parts if part.name not in degraded]


def _close(
    till: AccountTransaction,
    agreement: Agreement,
    charge: Charge,
    since: datetime,
    at_short_notice: Decimal,
) -> None:
    rest, key = unused_amount(agreement, charge, since), agreement.key
    if charge.escrowed:
        till.move("release", charge.escrowed, key)
        till.move("payment", charge.escrowed - rest, key)
    else:
        till.refund(rest, min(rounded(at_short_notice * till.bank.cancellation_fee), rest), key)
    till.books.remove_charge(key)


def _approved(till: AccountTransaction, agreement: Agreement, charge: Charge) -> Charge:
    """The time that passed before its approval is free."""
    rest = unused_amount(agreement, charge, till.now)
    till.move("release", charge.escrowed - rest, agreement.key)
    basis = replace(charge.basis, start=max(charge.basis.start, till.now))
    return Charge(amount=rest, basis=basis, is_periodic=charge.is_periodic, escrowed=rest)


def _next_bill(agreement: Agreement, charge: Charge) -> datetime | None:
    paid_until, last = charge.basis.end, agreement.termination_time
    goes_on = charge.is_periodic and (last is None or paid_until < last)
    return paid_until - _BILLED_AHEAD if goes_on else None


def _bill_next_period(till: AccountTransaction, agreement: Agreement, charge: Charge) -> bool:
    paid_until = charge.basis.end
    if not till.is_open:
        if till.now < paid_until:
            _keep(till, agreement, charge, paid_until)
        else:
            _end(till, agreement, charge)
        return True
    longer = replace(charge.basis, end=period_after(paid_until, agreement.last_moment))
    amount = cost(agreement.parts, longer, paid_until, longer.end)
    if amount > till.purse.available:
        _keep(till, agreement, charge, min(till.now + _BILLED_AGAIN, paid_until))
        return till.now < paid_until
    # A first period may cost nothing, and so leave nothing in escrow.
    is_escrowed = bool(charge.escrowed) or charge.pending
    till.move("escrow" if is_escrowed else "payment", amount, agreement.key)
    total = charge.amount + amount
    escrowed = total if is_escrowed else _NOTHING
    _keep(till, agreement, replace(charge, amount=total, basis=longer, escrowed=escrowed))
    return True


def _keep(
    till: AccountTransaction, agreement: Agreement, charge: Charge, due: datetime | None = None
) -> None:
    due = earliest(due or _next_bill(agreement, charge), agreement.termination_time)
    till.books.put_charge(till.tenant, agreement.key, charge, due or till.now)


def _is_firm(agreement: Agreement) -> bool:
    return agreement.state is State.OBSERVED and agreement.termination_time == agreement.last_moment
