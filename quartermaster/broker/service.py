"""The use cases of a site that has, or once had, peers."""

from collections.abc import Collection, Sequence
from datetime import datetime

from quartermaster.broker import relaying, rounds
from quartermaster.broker.context import BrokerContext
from quartermaster.broker.coreservation.booking import BookingRequest
from quartermaster.broker.coreservation.changes import quote_change
from quartermaster.broker.coreservation.commit import sync_sub_agreements
from quartermaster.broker.forwarded_offers import forward_ticket, held_plan, release_peer_holds
from quartermaster.broker.peers.availability import peer_availability
from quartermaster.broker.peers.directory import Directory, list_pools, ruled_pools
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer, State
from quartermaster.model.agreements.negotiations import HoldReference, Proposal, Reply
from quartermaster.model.billing.costs import Costs, Preview, Shown
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.delivery.usage import Review, Sample, check_batch
from quartermaster.model.notifications import Endpoint
from quartermaster.model.pools import Pool, Vacancy
from quartermaster.model.sharing import Entitlement
from quartermaster.policy.rules import entitlements_of
from quartermaster.services.agreements.changes import changeable
from quartermaster.services.agreements.filters import refuse_following, refuse_new_filter
from quartermaster.services.agreements.holds import negotiation_of
from quartermaster.services.agreements.queries import read_agreement
from quartermaster.services.site_service import SiteService


class BrokerService(BrokerContext, SiteService):
    """Sends to the peers what needs them, and leaves the rest to `SiteService`."""

    def list_pools(self) -> list[Pool]:
        return list_pools(self)

    def known_pools(self) -> list[Pool]:
        return Directory(self).pools()

    def entitlements(self, caller: Account) -> list[Entitlement]:
        local, pools = super().entitlements(caller), ruled_pools(self, caller.name)
        with self.site.reading() as records:
            return [*local, *entitlements_of(records, caller.name, pools, self.now)]

    def availability(self, pool: str, start: datetime, end: datetime) -> list[Vacancy]:
        if not self.peers or pool in self.own_pools or end <= max(start, self.now):
            return super().availability(pool, start, end)
        return peer_availability(self, pool, start, end)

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
        request, agreement = BookingRequest(self, caller, offer, may_wait, acceptance, shown), None
        if hold is None and self.needs_peers(offer):
            return request.book()
        if hold and self.settings.brokering.peers:
            refuse_new_filter(self.site, caller, offer, hold)
            agreement = request.commit(hold)
        agreement = agreement or super().create_agreement(
            caller, offer, hold=hold, may_wait=may_wait, acceptance=acceptance, shown=shown
        )
        if hold and self.settings.brokering.peers:
            release_peer_holds(self, hold.negotiation)
        return agreement

    def preview_booking(self, caller: Account, offer: Offer, *, may_wait: bool = False) -> Preview:
        if not self.needs_peers(offer):
            return super().preview_booking(caller, offer, may_wait=may_wait)
        return _at_peers(BookingRequest(self, caller, offer, may_wait, None).quote())

    def preview_change(self, caller: Account, key: str, offer: Offer) -> Preview:
        with self.site.reading() as records:
            agreement = changeable(records, caller, key, self.now)
        if not agreement.sites:
            return super().preview_change(caller, key, offer)
        refuse_following(offer)
        return _at_peers(quote_change(self, agreement, offer))

    def preview_hold(self, caller: Account, hold: HoldReference) -> Preview:
        with self.site.question(self.now) as work:
            plan = held_plan(work, negotiation_of(work, caller, hold), hold.proposal)
        return _at_peers(plan.proposal) if plan else super().preview_hold(caller, hold)

    def negotiate(self, caller: Account, key: str, proposals: Sequence[Proposal]) -> Reply:
        if not self.settings.brokering.peers:
            return super().negotiate(caller, key, proposals)
        return rounds.negotiate(self, caller, key, proposals, super().negotiate)

    def advertise(self, caller: Account, key: str, proposals: Sequence[Proposal]) -> None:
        super().advertise(caller, key, proposals)
        rounds.pass_on_rejections(self, caller, key, proposals)

    def _peer_templates(self) -> Collection[str]:
        # The stored pools count too, since another worker may have published them.
        stored = (pool for record in self.records.values() for pool in record.pools or ())
        return {pool.name for pool in (*self.known_pools(), *stored)} if self.peers else ()

    def terminate_negotiation(self, caller: Account, key: str) -> None:
        super().terminate_negotiation(caller, key)
        release_peer_holds(self, key)

    def peer_ticket(self, caller: Account, hold: HoldReference, holder: str | None) -> bytes | None:
        return forward_ticket(self, caller, hold, holder)

    def _lifetime_changed(self, key: str) -> None:
        sync_sub_agreements(self, key)

    def deliveries(self, agreement: Agreement) -> list[Delivery]:
        return relaying.deliveries(self, agreement, super().deliveries(agreement))

    def adjust(
        self, caller: Account, key: str, operation: str, part: str | None, amount: float
    ) -> Delivery:
        agreement = self._observed_at_peers(caller, key)
        relayed = agreement and relaying.adjust(self, agreement, operation, part, amount)
        return relayed or super().adjust(caller, key, operation, part, amount)

    def report_usage(
        self, caller: Account, key: str, samples: Sequence[Sample], units: str | None
    ) -> None:
        check_batch(len(samples))
        if agreement := self._observed_at_peers(caller, key):
            samples = relaying.report_usage(self, agreement, samples, units)
        if samples or not agreement:
            super().report_usage(caller, key, samples, units)

    def review_usage(self, caller: Account, key: str, days: int) -> list[Review]:
        if (agreement := read_agreement(self.site, caller, key, self.now)).sites:
            return relaying.review_usage(self, agreement, days)
        return super().review_usage(caller, key, days)

    def _observed_at_peers(self, caller: Account, key: str) -> Agreement | None:
        """Return the agreement if it is Observed and has parts at peers."""
        agreement = read_agreement(self.site, caller, key, self.now)
        return agreement if agreement.sites and agreement.state is State.OBSERVED else None


def _at_peers(offered: Proposal) -> Preview:
    return Preview(costs=Costs(price=offered.price), terms=offered.offer, at_peers=True)
