"""The use cases that may involve other sites, as a site without peers answers them."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

# Python 3.11's own has one lock for all instances, so requests would wait for each other.
from werkzeug.utils import cached_property

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.negotiations import HoldReference, Proposal, Reply, Stance
from quartermaster.model.billing.costs import Preview, Shown
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.delivery.usage import Review, Sample
from quartermaster.model.notifications import Endpoint
from quartermaster.model.pools import Pool, Vacancy
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Entitlement
from quartermaster.services.agreements import (
    filters,
    lifetime,
    negotiations,
    previews,
    queue,
    rounds,
)
from quartermaster.services.capacity import pools
from quartermaster.services.delivery import acquisition, status
from quartermaster.services.request_settings import noted_settings
from quartermaster.services.site import Site
from quartermaster.services.usage.review import review_usage
from quartermaster.services.usage.samples import report_usage


class RequestContext:
    """The site and the time of one request, with settings and pools read at most once."""

    def __init__(self, site: Site, now: datetime) -> None:
        self.site, self.now = site, now

    @cached_property
    def settings(self) -> Settings:
        return noted_settings() or pools.read_settings(self.site)

    @cached_property
    def own_pools(self) -> dict[str, Pool]:
        return {pool.name: pool for pool in pools.list_pools(self.site)}


class SiteService(RequestContext):
    """Serves one request from the site's own pools. The broker extends it to peer sites."""

    def list_pools(self) -> list[Pool]:
        """Return the pools on offer. A broker may ask its peers."""
        return self.known_pools()

    def known_pools(self) -> list[Pool]:
        """Return the pools on offer, without asking any peer."""
        return list(self.own_pools.values())

    def entitlements(self, caller: Account) -> list[Entitlement]:
        return pools.entitlements(self.site, caller, self.now)

    def availability(self, pool: str, start: datetime, end: datetime) -> list[Vacancy]:
        return pools.availability(self.site, pool, start, end, self.now)

    def create_agreement(
        self,
        caller: Account,
        offer: Offer,
        *,
        hold: HoldReference | None = None,
        may_wait: bool = False,
        acceptance: Endpoint | None = None,
        shown: Shown | None = None,
    ) -> Agreement:
        """Book the offer, or take a held one. With `shown`, only at those amounts."""
        if hold:
            filters.refuse_new_filter(self.site, caller, offer, hold)
        else:
            filters.refuse_filter(offer)
        return queue.book_or_wait(
            self.site,
            caller,
            offer,
            self.now,
            hold=hold,
            may_wait=may_wait,
            acceptance=acceptance,
            shown=shown,
        )

    def preview_booking(self, caller: Account, offer: Offer, *, may_wait: bool = False) -> Preview:
        filters.refuse_filter(offer)
        return previews.of_booking(self.site, caller, offer, self.now, may_wait=may_wait)

    def preview_change(self, caller: Account, key: str, offer: Offer) -> Preview:
        filters.refuse_filter(offer)
        return previews.of_change(self.site, caller, key, offer, self.now)

    def preview_hold(self, caller: Account, hold: HoldReference) -> Preview:
        return previews.of_hold(self.site, caller, hold, self.now)

    def preview_cancellation(self, caller: Account, key: str) -> Preview:
        return previews.of_cancellation(self.site, caller, key, self.now)

    def negotiate(self, caller: Account, key: str, proposals: Sequence[Proposal]) -> Reply:
        for proposal in proposals:
            if proposal.stance is not Stance.REJECTED:
                filters.refuse_filter(proposal.offer)
        queue.book_waiting(self.site, self.now)
        return rounds.negotiate(self.site, caller, key, proposals, self.now, self._peer_templates())

    def advertise(self, caller: Account, key: str, proposals: Sequence[Proposal]) -> None:
        rounds.advertise(self.site, caller, key, proposals, self.now, self._peer_templates())

    def _peer_templates(self) -> Collection[str]:
        """Return the TemplateIds that a first offer may answer besides the site's own."""
        return ()

    def terminate_negotiation(self, caller: Account, key: str) -> None:
        negotiations.terminate_negotiation(self.site, caller, key, self.now)

    def peer_ticket(self, caller: Account, hold: HoldReference, holder: str | None) -> bytes | None:
        """Return a peer's ticket for an offer that came from it, or None for a local offer."""
        return None

    def set_termination_time(
        self, caller: Account, key: str, requested: datetime | timedelta | None
    ) -> datetime | None:
        granted = lifetime.set_termination_time(self.site, caller, key, requested, self.now)
        self._lifetime_changed(key)
        return granted

    def terminate(
        self, caller: Account, key: str, reason: str | None, shown: Shown | None = None
    ) -> None:
        lifetime.terminate(self.site, caller, key, reason, self.now, shown)
        self._lifetime_changed(key)

    def destroy(self, caller: Account, key: str) -> None:
        lifetime.destroy(self.site, caller, key, self.now)
        self._lifetime_changed(key)

    def _lifetime_changed(self, key: str) -> None:
        """Tell the other sites of an agreement that it was renewed or ended."""

    def deliveries(self, agreement: Agreement) -> list[Delivery]:
        return status.deliveries(self.site, agreement, self.now)

    def adjust(
        self, caller: Account, key: str, operation: str, part: str | None, amount: float
    ) -> Delivery:
        """Acquire or release an amount of a part. `operation` is Acquire or Release."""
        change = acquisition.acquire if operation == "Acquire" else acquisition.release
        return change(self.site, caller, key, part, amount, self.now)

    def report_usage(
        self, caller: Account, key: str, samples: Sequence[Sample], units: str | None
    ) -> None:
        report_usage(self.site, caller, key, samples, units, self.now)

    def review_usage(self, caller: Account, key: str, days: int) -> list[Review]:
        return review_usage(self.site, caller, key, days, self.now)
