"""Handles through which a tenant reads, changes and ends an agreement or a hold."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from secrets import token_hex
from typing import Self, Unpack

from quartermaster.client.operations import Operations
from quartermaster.client.strategies import refusal_in
from quartermaster.client.subscriptions import Events, SubscriptionHandle, subscribe
from quartermaster.formats.changes import Changes, changed_parts, offer_to_change, with_alternatives
from quartermaster.formats.values import Money, with_budget, with_preference
from quartermaster.model.agreements.agreement import Agreement, Offer, Version
from quartermaster.model.agreements.degradations import Alternative
from quartermaster.model.agreements.negotiations import Proposal, Stance, best_ranked
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.billing.costs import Preview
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
from quartermaster.model.errors import OfferExpired, ResourceUnknown, Unavailable
from quartermaster.model.units import conversion


class AgreementHandle:
    """One agreement, from `Client.reserve` or `Client.agreement`. It caches nothing."""

    def __init__(self, operations: Operations, key: str) -> None:
        self._operations = operations
        self.key = key
        self.address = operations.address_of(key)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.address}>"

    def read(self) -> Agreement:
        return self._operations.read(self.key)

    def versions(self) -> list[Version]:
        """Return the parts as admitted and after each change, oldest first."""
        return self._operations.versions(self.key)

    def receipts(self) -> list[bytes]:
        """Return each version as a document that the site has signed, oldest first."""
        return self._operations.receipts(self.key)

    def change(
        self,
        part: str | None = None,
        *,
        budget: Money | None = None,
        currency: str | None = None,
        **changes: Unpack[Changes],
    ) -> Agreement:
        """Make all these changes exactly as asked, or raise the refusal and make none."""
        agreement = self.read()
        parts = changed_parts(agreement, part, changes, datetime.now(UTC))
        return self._renegotiate(agreement, parts, budget, currency)

    def take_alternative(
        self, alternative: Alternative, /, *more: Alternative, budget: Money | None = None
    ) -> Agreement:
        """Book alternatives of its degradations, one for a part at most: all of them or none."""
        agreement = self.read()
        parts = with_alternatives(agreement, (alternative, *more))
        return self._renegotiate(agreement, parts, budget)

    def preview_change(
        self,
        part: str | None = None,
        *,
        budget: Money | None = None,
        currency: str | None = None,
        **changes: Unpack[Changes],
    ) -> Preview:
        """Return what `change` would cost, or raise its refusal. Nothing is changed or held."""
        agreement = self.read()
        parts = changed_parts(agreement, part, changes, datetime.now(UTC))
        return self._operations.preview(self.key, _offer(agreement, parts, budget, currency))

    def preview_alternative(
        self, alternative: Alternative, /, *more: Alternative, budget: Money | None = None
    ) -> Preview:
        """Return what `take_alternative` would cost."""
        agreement = self.read()
        parts = with_alternatives(agreement, (alternative, *more))
        return self._operations.preview(self.key, _offer(agreement, parts, budget, None))

    def preview_termination(self) -> Preview:
        """Return the refund and the fee that `terminate` would bring."""
        return self._operations.preview(self.key)

    def deliveries(self) -> list[Delivery]:
        """Return what each part is really getting now."""
        return self._operations.deliveries(self.key)

    def share(self) -> BidShare | None:
        """Return a bid's current share of its auction, or None for any other agreement."""
        return self._operations.share(self.key)

    def acquire(self, amount: float | Constant, /, part: str | None = None) -> Delivery:
        """Take this much more, between a running part's floor and its peak."""
        return self._operations.adjust(self.key, "Acquire", part, self._in_pool_units(amount, part))

    def release(self, amount: float | Constant, /, part: str | None = None) -> Delivery:
        """Give back this much of what was acquired."""
        return self._operations.adjust(self.key, "Release", part, self._in_pool_units(amount, part))

    def _in_pool_units(self, amount: float | Constant, part: str | None) -> float:
        """Convert to the units of the part's pool. An ambiguous part is the site's to refuse."""
        if not isinstance(amount, Constant):
            return float(amount)
        matches = [d for d in self.deliveries() if part in (None, d.part)] if amount.units else []
        scale = conversion(amount.units, matches[0].units) if len(matches) == 1 else 1
        return amount.value * scale

    def verdicts(self) -> list[Verdict]:
        """Return the verdict so far on each guarantee term."""
        return self._operations.verdicts(self.key)

    def subscribe(
        self, url: str, /, events: Events = (), *, until: datetime | timedelta | None = None
    ) -> SubscriptionHandle:
        """Have this agreement's events sent to `url`: all of them, unless some are named."""
        return subscribe(self._operations, self.key, url, events, until)

    def report_usage(self, samples: Iterable[Sample], *, units: str | None = None) -> None:
        """Report usage samples. A bad one refuses them all; a repeated one is replaced."""
        for batch in batches(samples):
            self._operations.report_usage(self.key, batch, units)

    def review_usage(self, days: int = REVIEW_DAYS) -> list[Review]:
        """Compare each part's usage in the last `days` with its declared profile."""
        return self._operations.review_usage(self.key, days)

    def correct_profiles(self, days: int = REVIEW_DAYS) -> Agreement:
        """Book all the corrections of its review, or raise the refusal and book none."""
        agreement = self.read()
        parts = with_corrections(agreement.parts, self.review_usage(days))
        return self.read() if parts == agreement.parts else self._renegotiate(agreement, parts)

    def renew(self, until: datetime | timedelta | None = None) -> datetime | None:
        """Set the termination time and return the one granted. None asks for the latest."""
        return self._operations.set_termination_time(self.key, until)

    def terminate(self, *, reason: str | None = None) -> None:
        """Free the capacity. The agreement can still be read, as Terminated."""
        self._operations.terminate(self.key, reason)

    def destroy(self) -> None:
        """Free the capacity and retire the address. `Client.history` still has the agreement."""
        self._operations.destroy(self.key)

    def _renegotiate(
        self,
        agreement: Agreement,
        parts: tuple[Part, ...],
        budget: Money | None = None,
        currency: str | None = None,
    ) -> Agreement:
        """Commit exactly these parts and return the new agreement, or raise the refusal."""
        operations, offer = self._operations, _offer(agreement, parts, budget, currency)
        asked = Proposal(
            id=token_hex(8), counter_to=agreement.agreement_id, stance=Stance.SOLICITED, offer=offer
        )
        negotiation = operations.initiate(agreement.key)
        try:
            reply = operations.negotiate(negotiation, asked)
            answer = best_ranked(reply)
            if answer is None or answer.refusal or answer.changes:
                raise refusal_in(reply)
            # The site detects a concurrent change after the hold. This detects one before it.
            if operations.read(agreement.key).version != agreement.version:
                raise OfferExpired(
                    "The agreement was changed meanwhile. Look at it, and ask again."
                )
            operations.create(
                answer.offer, commits=operations.commit_of(negotiation, answer, agreement.key)
            )
        finally:
            operations.leave(negotiation)
        return self.read()


def _offer(
    agreement: Agreement, parts: tuple[Part, ...], budget: Money | None, currency: str | None
) -> Offer:
    offer = with_budget(offer_to_change(agreement, parts), budget)
    return with_preference(offer, {"currency": currency})


class Hold(AgreementHandle):
    """A short-lived agreement. Leaving its `with` block destroys it, unless it is committed."""

    _committed = False

    def commit(self) -> None:
        """Keep the agreement to its end. Raises ResourceUnknown if the hold has expired."""
        self.renew()
        self._committed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._committed:
            # It has expired already, or will expire by itself.
            with suppress(ResourceUnknown, Unavailable):
                self.destroy()
