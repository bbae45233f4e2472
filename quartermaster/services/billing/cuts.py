"""What an agreement does not pay for: what the site cut, and what a back end did not deliver."""

from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.market.accrual import Cuts, cuts_of
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.status import Cause
from quartermaster.services.delivery.lapses import lapses
from quartermaster.store.database import Repositories


def unpaid_cuts(records: Repositories, agreement: Agreement, now: datetime) -> Cuts:
    """Return its cuts, with one for each lapse so far. A burst in a full pool is no such lapse."""
    found = [
        # One that goes on includes this moment, so that leaving now costs no fee.
        replace(lapse, end=lapse.end or now + timedelta.resolution)
        for lapse in lapses(records, agreement.key, agreement.created_at, now)
        if lapse.cause is Cause.BACK_END
    ]
    return cuts_of(records, agreement, found)
