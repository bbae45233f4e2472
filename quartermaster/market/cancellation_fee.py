"""The fee for capacity that a tenant hands back at short notice."""

from datetime import datetime
from decimal import Decimal

from quartermaster.market.pricing import cost
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.billing.bank_accounts import Charge
from quartermaster.model.billing.money import Bank, rounded


def cancellation_fee(
    bank: Bank,
    agreement: Agreement,
    charge: Charge,
    refund: Decimal,
    now: datetime,
    new_version: Agreement | None = None,
) -> Decimal:
    """Return what the site keeps of the refund when an agreement ends or is changed.

    That is the bank's share of the price of what is handed back within its notice period.
    Only a paid charge has a refund: one that is still in escrow is released without a fee.
    """
    # A tenant may leave for free what the site has cut.
    degraded = {each.part for each in agreement.degradations}
    parts = [part for part in agreement.parts if part.name not in degraded]
    if new_version:
        places = {(part.name, part.pool) for part in parts}
        kept = [part for part in new_version.parts if (part.name, part.pool) in places]
        before, after = (cost(each, charge.basis, now, now + bank.notice) for each in (parts, kept))
        handed_back = max(before - after, Decimal(0))
    else:
        ended = min(now, agreement.termination_time or now)
        # Setting an early termination time gives notice, if the agreement then runs out.
        ran_out = ended < now or agreement.state is State.EXPIRED
        notice_given = (charge.shortened_at or ended) if ran_out else ended
        handed_back = cost(parts, charge.basis, ended, notice_given + bank.notice)
    return min(rounded(handed_back * bank.cancellation_fee), refund)
