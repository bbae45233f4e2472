"""From a tenant's offer to plans, best first: at one site if that can be, else at several."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import partial
from itertools import chain, islice, takewhile
from random import Random

# Not functools', which under Python 3.11 would let only one request ask its peers at a time.
from werkzeug.utils import cached_property

from quartermaster.broker.peers.directory import ruled_pools
from quartermaster.broker.peers.negotiations import PeerNegotiations, proposal
from quartermaster.broker.selection import ranking, selectors
from quartermaster.broker.selection.budgets import Budget, refuse_bid
from quartermaster.broker.selection.matching import SKEW, Matcher
from quartermaster.broker.selection.offer_collector import OfferCollector
from quartermaster.broker.selection.plans import Plan, is_as_asked, is_offered, joined, refusal_of
from quartermaster.broker.selection.requests import terms_of
from quartermaster.broker.selection.splitting import splits
from quartermaster.model.agreements.negotiations import Proposal, Stance
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.requirements import ZONE
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import InvalidOffer, QuartermasterError
from quartermaster.model.peers import Preference, Selector
from quartermaster.model.pools import Pool
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.text import check_ahead
from quartermaster.policy.rules import Rules
from quartermaster.store.broker.forwarded_offers import LOCAL_SITE, PeerOffer

# How often the sites are asked for a later start, until they agree on one.
_NARROWINGS = 4
_TRIES = 16


class Search:
    def __init__(
        self,
        negotiations: PeerNegotiations,
        asked: Proposal,
        sites: Collection[str] | None = None,
        currency: str | None = None,
    ) -> None:
        """`currency` replaces the tenant's usual one, unless the offer names another."""
        self._negotiations, self._context, self._asked = negotiations, negotiations.context, asked
        self._sites = [LOCAL_SITE, *self._context.peers] if sites is None else sites
        settings = self._context.settings
        self._tariff = settings.tariff
        self._currency = currency or settings.tariff.currencies.get(negotiations.tenant)
        self._preference = asked.offer.preference or Preference()
        self._selector = self._preference.selector or settings.brokering.selector
        self._random = Random()
        # Why the broker itself turned down what a site offered.
        self.objection: QuartermasterError | None = None
        self._order: list[str] = []
        self._budget = Budget(asked.offer.budget, self._tariff)
        refuse_bid(asked.offer)
        ranking.check(self._preference)
        if self._preference.currency and self._tariff.currency:
            # Raises for a currency that has no rate.
            self._tariff.converted(
                Price(Decimal(0), self._tariff.currency), self._preference.currency
            )
        check_ahead(asked.offer.expiration_time, "ExpirationTime", self._context.now)

    def at_one_site(self) -> list[Plan]:
        """Return the plans that keep the whole offer at one site, with counter-offers."""
        offered = filter(is_offered, self._collector.answers(self._collector.whole))
        return self.permitted([self.plan([each]) for each in offered])

    def as_asked(self) -> Iterator[Plan]:
        """Yield plans to try while there is time. One that omits a part comes after a split."""
        whole = [plan for plan in self.at_one_site() if plan.proposal.refusal is None]
        full = [plan for plan in whole if not plan.proposal.changes]
        plans = chain(full, self.at_several(), (plan for plan in whole if plan not in full))
        failed = self._negotiations.failed
        live = (plan for plan in plans if failed.isdisjoint(each.site for each in plan.peer_offers))
        return takewhile(lambda _: self._context.remaining_timeout(), islice(live, _TRIES))

    def at_several(self) -> Iterator[Plan]:
        """Yield advisory plans that split the offer among sites, asking them as needed."""
        collector, asked = self._collector, self._asked
        for _ in range(_NARROWINGS):
            later: dict[object, datetime] = {}
            for peer_offers in splits(collector, self._best_first, self._tariff):
                plan = self.plan(peer_offers)
                if apart := self._starts_apart(plan):
                    later = later or apart
                elif self._keeps_zones(plan):
                    yield from self.permitted([plan])
            if not later:
                return
            tree = asked.offer.tree.with_each(partial(_not_before, later))
            offer = replace(asked.offer, parts=tree.parts, choices=tree.choices)
            collector = self._collect(replace(asked, offer=offer, stance=Stance.ADVISORY))

    def solicited(self, plan: Plan) -> Plan | None:
        """Return the plan with its sites' holds, or None if one no longer has room."""
        negotiations = self._negotiations
        asked = {each.site: [_solicitation(each)] for each in plan.peer_offers}
        tasks = {n: partial(negotiations.at_peer, n, asked[n]) for n in asked if n != LOCAL_SITE}
        answers = negotiations.ask(tasks) + negotiations.ask_locally(asked.get(LOCAL_SITE, []))
        held = {each.site: each for each in answers if is_as_asked(each)}
        if held.keys() != asked.keys():
            self.objection = next(filter(None, map(refusal_of, answers)), self.objection)
            return None
        peer_offers = [_with_context_of(each, held[each.site]) for each in plan.peer_offers]
        return next(iter(self.permitted([self.plan(peer_offers)])), None)

    def plan(self, peer_offers: Sequence[PeerOffer]) -> Plan:
        return Plan(tuple(peer_offers), joined(self._asked, peer_offers, self._tariff))

    def permitted(self, plans: Sequence[Plan]) -> list[Plan]:
        """Rank and price the plans that pass the filter, the budget and the broker's rules."""
        wanted = self._ranked(plans, self._preference)
        if plans and not wanted:
            self.objection = InvalidOffer(
                "Some sites made offers, but none passes the filter. Ease it, or leave it out."
            )
        return list(filter(self._is_permitted, wanted))

    def refusal(self) -> QuartermasterError:
        error = self.objection or self._collector.refusal()
        is_advisory = self._asked.stance is Stance.ADVISORY
        if isinstance(error, NoCapacity) and self.ruled and not is_advisory:
            self._note_shortfall(error)
        return error

    def _note_shortfall(self, error: NoCapacity) -> None:
        context, tenant = self._context, self._negotiations.tenant
        with context.site.transaction(context.now, tenant) as work:
            rules = Rules(work.records, tenant, self.ruled, context.now)
            if rules.note_shortfall(self._asked.offer.parts, error.shortfall):
                work.commit()

    @cached_property
    def ruled(self) -> dict[str, Pool]:
        return ruled_pools(self._context, self._negotiations.tenant)

    @cached_property
    def _collector(self) -> OfferCollector:
        collector, context = self._collect(self._asked), self._context
        loads = collector.loads
        context.update_records({name: partial(replace, load=load) for name, load in loads.items()})
        # Quotes take no turn, or a quote before each booking would skip every other peer.
        turn = sum(record.booked for record in context.records.values())
        offering = {each.site for each in collector.offers(collector.whole)} or set(context.peers)
        first = {
            name: replace(record, load=loads.get(name))
            for name, record in context.records.items()
            if name in offering
        }
        self._order = selectors.order(self._selector, first, turn, self._random)
        return collector

    def _collect(self, asked: Proposal) -> OfferCollector:
        measure_load = self._selector is Selector.LEAST_USED
        collector = OfferCollector(self._negotiations, asked, self._sites, measure_load)
        collector.run()
        return collector

    def _best_first(self, peer_offers: Sequence[PeerOffer]) -> list[PeerOffer]:
        """Rank the offers for one piece, without the filter, which is for whole offers."""
        plans = [Plan((o,), replace(o.proposal, id=str(n))) for n, o in enumerate(peer_offers)]
        ranked = self._ranked(plans, replace(self._preference, filter=None))
        return [plan.peer_offers[0] for plan in ranked]

    def _ranked(self, plans: Sequence[Plan], preference: Preference) -> list[Plan]:
        by_id, now = {plan.proposal.id: plan for plan in plans}, self._context.now
        proposals = [plan.proposal for plan in plans]
        proposals = ranking.ranked(
            self._asked.offer,
            proposals,
            self._order,
            preference,
            self._tariff,
            self._currency,
            self._pools,
            now,
        )
        if self._asked.offer.choices and not preference.rank:
            proposals.sort(key=lambda each: (each.refusal is not None, self._picks(each)))
        return [replace(by_id[each.id], proposal=each) for each in proposals]

    def _picks(self, answer: Proposal) -> tuple[int, ...]:
        """Return the options that the answer takes. An earlier option beats a better site."""
        matcher, parts = Matcher(self._context.present), answer.offer.parts
        trees = (self._asked.offer.tree, *self._collector.pieces)
        matches = filter(None, (matcher.match(tree, parts) for tree in trees))
        return next((match.picks for match in matches), ())

    @property
    def _pools(self) -> Mapping[str, Sequence[Pool]]:
        known = self._negotiations.directory.known
        by_peer = {name: known(name) or () for name in self._context.peers}
        return {**by_peer, LOCAL_SITE: list(self._context.own_pools.values())}

    def _is_permitted(self, plan: Plan) -> bool:
        is_counter = plan.proposal.refusal is not None
        # A refusal must not name a counter-offer's price as that of what was asked for.
        budget = Budget(self._asked.offer.budget, self._tariff) if is_counter else self._budget
        error = self._breach(plan) or budget.refusal(plan.proposal.price, plan.shares)
        if error and not is_counter:
            self.objection = error
        return error is None

    def _breach(self, plan: Plan) -> PolicyRefused | None:
        if not self.ruled:
            return None
        context, negotiations = self._context, self._negotiations
        with context.site.reading() as records:
            rules = Rules(records, negotiations.tenant, self.ruled, context.now, negotiations.slot)
            try:
                rules.check(plan.proposal.offer.parts)
            except PolicyRefused as error:
                return error
        return None

    def _keeps_zones(self, plan: Plan) -> bool:
        pools, zones = self._pools, dict[str, str | None]()
        for peer_offer in plan.peer_offers:
            by_pool = {pool.name: pool.attributes.get(ZONE) for pool in pools[peer_offer.site]}
            zones |= {p.name: by_pool.get(p.placed_in) for p in peer_offer.proposal.offer.parts}
        return all(rule.allows(zones) for rule in self._asked.offer.zone_rules)

    def _starts_apart(self, plan: Plan) -> dict[object, datetime]:
        """Return the latest start, by name, of parts that must start together and do not."""
        placed = {part.name: part for part in plan.proposal.offer.parts}
        windows: dict[object, list[Part]] = {}
        for part in self._asked.offer.tree.every_part():
            if part.duration and part.name in placed:
                window = part.start, part.end, part.duration
                windows.setdefault(window, []).append(placed[part.name])
        soon, apart = self._context.present + SKEW, dict[object, datetime]()
        for parts in windows.values():
            if len(starts := {max(part.start, soon) for part in parts}) > 1:
                apart |= dict.fromkeys((part.name for part in parts), max(starts))
        return apart


def _not_before(starts: Mapping[object, datetime], part: Part) -> Part:
    return replace(part, start=starts[part.name]) if part.duration and part.name in starts else part


def _solicitation(peer_offer: PeerOffer) -> Proposal:
    offer = peer_offer.proposal.offer
    required = [replace(part, optional=()) for part in offer.parts]
    return proposal(terms_of(offer, required), Stance.SOLICITED)


def _with_context_of(first: PeerOffer, held: PeerOffer) -> PeerOffer:
    """Return the held terms, with what the first offer's choices had settled."""
    before = first.proposal.offer
    optional = {part.name: part.optional for part in before.parts}
    parts = tuple(replace(p, optional=optional[p.name]) for p in held.proposal.offer.parts)
    return replace(held, proposal=replace(held.proposal, offer=replace(before, parts=parts)))
