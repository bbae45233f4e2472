"""One round of a negotiation whose answers come from peers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.coreservation.changes import plans_for_change
from quartermaster.broker.coreservation.local_site import LocalSite, rejection
from quartermaster.broker.forwarded_offers import negotiations_in, reject
from quartermaster.broker.peers.negotiations import PeerNegotiations
from quartermaster.broker.selection.plans import Plan
from quartermaster.broker.selection.search import Search
from quartermaster.model import limits
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, earliest
from quartermaster.model.agreements.negotiations import Negotiation, Proposal, Reply, Stance
from quartermaster.model.errors import InvalidOffer, OfferUnknown, QuartermasterError, Unavailable
from quartermaster.model.pools import Pool
from quartermaster.services.agreements import holds, rounds
from quartermaster.services.agreements.filters import refuse_following
from quartermaster.services.agreements.negotiations import own_negotiation
from quartermaster.services.agreements.queries import local_parts
from quartermaster.services.repeats import record_reply
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.forwarded_offers import LOCAL_SITE
from quartermaster.store.capacity.entries import hold_name

# To one offer. Each counts against the tenant's holds.
_ACCEPTABLE = 10
_SPLITS_TRIED = 3


def negotiate(
    context: BrokerContext,
    caller: Account,
    key: str,
    proposals: Sequence[Proposal],
    locally: Callable[[Account, str, Sequence[Proposal]], Reply],
) -> Reply:
    """Answer a round from the peers if an offer needs them, else `locally`. Pass rejections on."""
    site, now = context.site, context.now
    with site.reading() as records:
        negotiation = own_negotiation(records, caller, key, now)
        forwarded = records.sub_agreements.offers.of(key)
        agreement = records.agreements.get(negotiation.agreement or "", now)
    asked = [each for each in proposals if each.stance is not Stance.REJECTED]
    if agreement is None:
        is_brokered = any(context.needs_peers(each.offer) for each in asked)
    else:
        is_brokered = bool(agreement.sites and asked)
    if is_brokered:
        for each in asked:
            refuse_following(each.offer)
        earlier = negotiations_in(forwarded.values())
        with PeerNegotiations(context, caller.name, negotiation, earlier) as negotiations:
            reply = BrokeredRound(negotiations, caller, negotiation, agreement, proposals).reply()
    else:
        reply = locally(caller, key, proposals)
    pass_on_rejections(context, caller, key, proposals)
    return reply


def pass_on_rejections(
    context: BrokerContext, caller: Account, key: str, proposals: Sequence[Proposal]
) -> None:
    """Free the peers' holds behind the offers that these proposals reject."""
    rejected = {each.counter_to for each in proposals if each.stance is Stance.REJECTED}
    if not rejected:
        return
    with context.site.reading() as records:
        forwarded = records.sub_agreements.offers.of(key)
    if rejected := rejected & forwarded.keys():
        with context.site.writing() as records:
            for id in rejected:
                records.sub_agreements.offers.remove(key, id)
            records.commit()
        reject(context, caller.name, (each for id in rejected for each in forwarded[id]))


class BrokeredRound:
    def __init__(
        self,
        negotiations: PeerNegotiations,
        caller: Account,
        negotiation: Negotiation,
        agreement: Agreement | None,
        proposals: Sequence[Proposal],
    ) -> None:
        self._negotiations, self._context, self._caller = negotiations, negotiations.context, caller
        self._negotiation, self._agreement, self._proposals = negotiation, agreement, proposals
        self._asked = [each for each in proposals if each.stance is not Stance.REJECTED]
        self._room = 0

    def reply(self) -> Reply:
        context, proposals, directory = self._context, self._proposals, self._negotiations.directory
        if not len({each.id for each in proposals}) == len(proposals) <= limits.PROPOSALS:
            raise InvalidOffer("Give each offer of a round its own OfferId.")
        # The peers' templates may not be known yet.
        pools, tenant = directory.pools(), self._caller.name
        with suppress(OfferUnknown), context.site.question(context.now) as work:
            if (before := self._opened(work, pools)[1]) is not None:
                return Reply(before)
        plans = [self._plans(asked) for asked in self._asked]
        pools = directory.pools()
        with context.site.transaction(context.now, tenant) as work:
            local_round, before = self._opened(work, pools)
            if before is not None:
                return Reply(before)
            kept = self._held(work, local_round, _by_rank(plans))
            answers = [kept[p.proposal.id] for each in plans for p in each if p.proposal.id in kept]
            if not answers:
                raise Unavailable("The room that was found has been taken meanwhile. Ask again.")
            made = [*proposals, *(plan.proposal for plan in answers)]
            work.records.negotiations.add_round(self._negotiation, made, work.now)
            hopeless = all(plan.proposal.stance is Stance.REJECTED for plan in answers)
            advertised = tuple(pools[: rounds.ADVERTISED]) if hopeless else ()
            reply = Reply(tuple(plan.proposal for plan in answers), advertised)
            record_reply(work.records, reply)
            work.commit()
        held = (plan for plan in answers if plan.proposal.stance is Stance.ACCEPTABLE)
        self._negotiations.keep({each.site for plan in held for each in plan.peer_offers})
        return reply

    def _opened(
        self, work: UnitOfWork, pools: Sequence[Pool]
    ) -> tuple[rounds.Round, tuple[Proposal, ...] | None]:
        """Check the round as a site does. For a repeated round, return its earlier answers too."""
        key, proposals = self._negotiation.key, self._proposals
        self._negotiation = own_negotiation(work.records, self._caller, key, work.now)
        if self._negotiation.committed:
            raise holds.already_used_error(self._negotiation)
        local_round = rounds.Round(work, self._caller, self._negotiation, pools)
        tree = work.records.negotiations.tree(key)
        if (earlier := rounds.earlier_answers(tree, proposals)) is not None:
            return local_round, tuple(earlier)
        if any(each.stance is not Stance.ADVISORY for each in self._asked):
            self._room = local_round.room_for_holds(self._asked)
        local_round.check_place_in(tree, proposals)
        return local_round, None

    def _plans(self, asked: Proposal) -> list[Plan]:
        price = self._agreement.price if self._agreement else None
        search = Search(self._negotiations, asked, currency=price.currency if price else None)
        if self._agreement:
            found = plans_for_change(self._negotiations, search, self._agreement, asked)
        else:
            found = _alternatives(search, asked) or search.refusal()
        if isinstance(found, Unavailable):
            raise found
        if isinstance(found, QuartermasterError):
            refusal = rejection(asked, found)
            return [Plan((), replace(refusal, id=rounds.new_offer_id(), by_site=True))]
        return found if asked.stance is Stance.ADVISORY else found[:_ACCEPTABLE]

    def _held(
        self, work: UnitOfWork, local_round: rounds.Round, plans: Sequence[Plan]
    ) -> dict[str, Plan]:
        """Return the plans that stay within the hold limit, by id, and hold their local parts."""
        negotiation, tenant, agreement = self._negotiation, self._caller.name, self._agreement
        offered = [plan for plan in plans if plan.proposal.stance is Stance.ACCEPTABLE]
        kept = {plan.proposal.id: plan for plan in plans if plan not in offered}
        shares = ((plan.proposal.id, each) for plan in offered for each in plan.peer_offers)
        own = {id: each.proposal.offer for id, each in shares if each.site == LOCAL_SITE}
        local = LocalSite(work, tenant, own.values(), negotiation.slot, agreement)
        # All are checked before any is held, since they do not compete.
        fitting = [p for p in offered if p.proposal.id not in own or local.fits(own[p.proposal.id])]
        for each in (each for each in self._proposals if each.stance is Stance.REJECTED):
            name = hold_name(negotiation, each.counter_to)
            work.release(entry for entry in local.rivals if entry.owner == name)
            work.records.negotiations.end_holds(negotiation.key, work.now, only=each.counter_to)
        if own and agreement and (parts := local_parts(agreement)):
            # Its own parts join the slot, so that a change holds only what it adds.
            work.release(work.records.entries.owned_by(agreement.key))
            work.book_agreement(agreement, parts, negotiation.slot)
        for plan in [p for p in fitting if local_round.may_hold(p.proposal.offer)][: self._room]:
            id = plan.proposal.id
            until = earliest(plan.proposal.expires_at, local_round.expiry_of(plan.proposal.offer))
            kept[id] = replace(plan, proposal=replace(plan.proposal, expires_at=until))
            if plan.proposal.sites:
                work.records.sub_agreements.offers.add(negotiation.key, id, plan.peer_offers)
            if id in own:
                name = hold_name(negotiation, id)
                work.book(tenant, {name: own[id].parts}, until, negotiation.slot)
        return kept


def _alternatives(search: Search, asked: Proposal) -> list[Plan]:
    whole = search.at_one_site()
    if any(not plan.proposal.changes for plan in whole):
        return whole
    for plan in islice(search.at_several(), _SPLITS_TRIED):
        if found := (plan if asked.stance is Stance.ADVISORY else search.solicited(plan)):
            return search.permitted([found, *whole])
    return whole


def _by_rank(plans: Sequence[Sequence[Plan]]) -> list[Plan]:
    """Order the plans so that each offer's best comes before any offer's second best."""
    ranked = ((rank, plan) for each in plans for rank, plan in enumerate(each))
    return [plan for _, plan in sorted(ranked, key=lambda pair: pair[0])]
