"""The fee for capacity that a tenant hands back at short notice."""

from datetime import datetime
from decimal import Decimal

from quartermaster.market.accrual import Cuts, price_of_cuts
from quartermaster.market.pricing import cost
from quartermaster.model.agreements.agreement import Agreement, State, earliest
from quartermaster.model.billing.bank_accounts import Charge
from quartermaster.model.billing.money import Bank, rounded


def cancellation_fee(
    bank: Bank,
    agreement: Agreement,
    charge: Charge,
    cuts: Cuts,
    now: datetime,
    new_version: Agreement | None = None,
) -> Decimal:
    """Return what the site keeps of the refund when an agreement ends or is changed.

    That is the bank's share of the price of what is handed back within its notice period.
    An agreement that lapses gives no notice, since it could be renewed up to the last moment.
    """
    if not (charge.is_binding or charge.is_paid):
        return Decimal(0)
    ended = min(now, agreement.termination_time or now)
    # A tenant may leave for free what the site has cut.
    degraded = {each.part for each in agreement.degradations}
    if not agreement.bid:
        degraded |= {part for part, cut in cuts if cut.end is None or ended < cut.end}
    parts = [part for part in agreement.parts if part.name not in degraded]
    if new_version:
        places = {(part.name, part.pool) for part in parts}
        kept = [part for part in new_version.parts if (part.name, part.pool) in places]
        until = now + bank.notice
        before = cost(parts, charge.basis, now, until)
        after = cost(kept, charge.basis, now, earliest(until, new_version.last_moment) or until)
        handed_back = max(before - after, Decimal(0))
    else:
        ran_out = ended < now or agreement.state is State.EXPIRED
        notice_given = (charge.shortened_at or ended) if ran_out else ended
        until = notice_given + bank.notice
        handed_back = cost(parts, charge.basis, ended, until)
        if agreement.bid:
            handed_back -= min(price_of_cuts(agreement, cuts, ended, until), handed_back)
    return rounded(handed_back * bank.cancellation_fee)
