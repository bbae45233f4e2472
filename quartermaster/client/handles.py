"""What a tenant can do with one agreement.

An agreement goes by its AgreementId, its key or its address.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Self, Unpack

from quartermaster.client.changes import renegotiate
from quartermaster.client.operations import Operations
from quartermaster.client.subscriptions import Events, SubscriptionHandle, subscribe
from quartermaster.formats.changes import Changes, changed_parts, with_alternatives
from quartermaster.formats.values import Money
from quartermaster.model.agreements.agreement import Agreement, Version
from quartermaster.model.agreements.degradations import Alternative
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.billing.prices import BidShare
from quartermaster.model.delivery.guarantees import Verdict
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.delivery.usage import (
    REVIEW_DAYS,
    Review,
    Sample,
    batches,
    with_corrections,
)
from quartermaster.model.errors import ResourceUnknown, Unavailable
from quartermaster.model.units import conversion


class AgreementHandle:
    """Comes from `Client.reserve` or `Client.agreement`. It caches nothing."""

    def __init__(self, operations: Operations, key: str) -> None:
        self._operations = operations
        self.key = key
        self.address = operations.address_of(key)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.address}>"

    def read(self) -> Agreement:
        return self._operations.read(self.key)

    def versions(self) -> list[Version]:
        """Its parts as admitted and after each change, oldest first."""
        return self._operations.versions(self.key)

    def receipts(self) -> list[bytes]:
        """Each version as a document that the site has signed, oldest first."""
        return self._operations.receipts(self.key)

    def change(
        self, part: str | None = None, *, budget: Money | None = None, **changes: Unpack[Changes]
    ) -> Agreement:
        """Make all these changes exactly as asked, or raise the refusal and make none."""
        agreement = self.read()
        renegotiate(self._operations, agreement, changed_parts(agreement, part, changes), budget)
        return self.read()

    def take_alternative(
        self, alternative: Alternative, /, *more: Alternative, budget: Money | None = None
    ) -> Agreement:
        """Book alternatives of its degradations, one for a part at most: all of them or none."""
        agreement = self.read()
        parts = with_alternatives(agreement, (alternative, *more))
        renegotiate(self._operations, agreement, parts, budget)
        return self.read()

    def deliveries(self) -> list[Delivery]:
        """What each part really has now."""
        return self._operations.deliveries(self.key)

    def share(self) -> BidShare | None:
        """What a bid gets of its auction now. None for any other agreement."""
        return self._operations.share(self.key)

    def acquire(self, amount: float | Constant, /, part: str | None = None) -> Delivery:
        """Take this much more, between a running part's floor and its peak."""
        return self._operations.adjust(self.key, "Acquire", part, self._counted(amount, part))

    def release(self, amount: float | Constant, /, part: str | None = None) -> Delivery:
        """Give back this much of what was acquired."""
        return self._operations.adjust(self.key, "Release", part, self._counted(amount, part))

    def _counted(self, amount: float | Constant, part: str | None) -> float:
        """In the units of the part's pool. If no one part is meant, the site says so."""
        if not isinstance(amount, Constant):
            return float(amount)
        meant = [d for d in self.deliveries() if part in (None, d.part)] if amount.units else []
        scale = conversion(amount.units, meant[0].units) if len(meant) == 1 else 1
        return amount.value * scale

    def verdicts(self) -> list[Verdict]:
        """How each guarantee term has turned out so far."""
        return self._operations.verdicts(self.key)

    def subscribe(
        self, url: str, /, events: Events = (), *, until: datetime | timedelta | None = None
    ) -> SubscriptionHandle:
        """Have this agreement's events sent to `url`: all of them, unless some are named."""
        return subscribe(self._operations, self.key, url, events, until)

    def report_usage(self, samples: Iterable[Sample], *, units: str | None = None) -> None:
        """A bad sample refuses them all. One that was sent before is replaced."""
        for batch in batches(samples):
            self._operations.report_usage(self.key, batch, units)

    def review_usage(self, days: int = REVIEW_DAYS) -> list[Review]:
        """How each part's usage in the last days compares with what it declared."""
        return self._operations.review_usage(self.key, days)

    def correct_profiles(self, days: int = REVIEW_DAYS) -> Agreement:
        """Book all the corrections of its review, or raise the refusal and book none."""
        agreement = self.read()
        parts = with_corrections(agreement.parts, self.review_usage(days))
        if parts != agreement.parts:
            renegotiate(self._operations, agreement, parts)
        return self.read()

    def renew(self, until: datetime | timedelta | None = None) -> datetime | None:
        """Set the termination time and return the one granted. None is as long as it can live."""
        return self._operations.set_termination_time(self.key, until)

    def terminate(self, *, reason: str | None = None) -> None:
        """Free the capacity. The agreement can still be read, as Terminated."""
        self._operations.terminate(self.key, reason)

    def destroy(self) -> None:
        """Free the capacity and forget the agreement."""
        self._operations.destroy(self.key)


class Hold(AgreementHandle):
    """Leaving its `with` block destroys it, unless it was committed."""

    _committed = False

    def commit(self) -> None:
        """Keep it to its end. Raises ResourceUnknown if the hold has run out."""
        self.renew()
        self._committed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._committed:
            # Either it has run out already, or it will.
            with suppress(ResourceUnknown, Unavailable):
                self.destroy()
