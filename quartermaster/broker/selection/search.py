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
from quartermaster.broker.selection.plans import Plan, is_as_asked, joined, refusal_of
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
from quartermaster.store.broker.forwarded_offers import HOME, PeerOffer

# How often the sites are asked for a later start, until they agree on one.
_NARROWINGS = 4
_TRIES = 16


class Search:
    def __init__(
        self, canvass: PeerNegotiations, asked: Proposal, sites: Collection[str] | None = None
    ) -> None:
        self._canvass, self._errand, self._asked = canvass, canvass.errand, asked
        self._sites = [HOME, *self._errand.peers] if sites is None else sites
        settings = self._errand.settings
        self._tariff, self._currency = (
            settings.tariff,
            settings.tariff.currencies.get(canvass.tenant),
        )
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
        check_ahead(asked.offer.expiration_time, "ExpirationTime", self._errand.now)

    def at_one_site(self) -> list[Plan]:
        """With counter-offers."""
        tenders = self._survey.tenders(self._survey.whole)
        offered = (tender for tender in tenders if tender.proposal.stance is not Stance.REJECTED)
        return self.permitted([self.plan([tender]) for tender in offered])

    def as_asked(self) -> Iterator[Plan]:
        """To try in turn, while there is time. What leaves a part out comes after a split."""
        whole = [plan for plan in self.at_one_site() if plan.proposal.refusal is None]
        full = [plan for plan in whole if not plan.proposal.changes]
        plans = chain(full, self.at_several(), (plan for plan in whole if plan not in full))
        failed = self._canvass.failed
        live = (plan for plan in plans if failed.isdisjoint(tender.site for tender in plan.tenders))
        return takewhile(lambda _: self._errand.remaining_timeout(), islice(live, _TRIES))

    def at_several(self) -> Iterator[Plan]:
        """Advisory, and as asked but for optional parts. Sites are asked as it goes."""
        survey, asked = self._survey, self._asked
        for _ in range(_NARROWINGS):
            later: dict[object, datetime] = {}
            for tenders in splits(survey, self._best_first, self._tariff):
                plan = self.plan(tenders)
                if apart := self._starts_apart(plan):
                    later = later or apart
                elif self._keeps_zones(plan):
                    yield from self.permitted([plan])
            if not later:
                return
            tree = asked.offer.tree.with_each(partial(_not_before, later))
            offer = replace(asked.offer, parts=tree.parts, choices=tree.choices)
            survey = self._surveyed(replace(asked, offer=offer, stance=Stance.ADVISORY))

    def solicited(self, plan: Plan) -> Plan | None:
        """The plan with its sites' holds, if they all still have room."""
        canvass = self._canvass
        asked = {
            tender.site: [
                proposal(terms_of(tender.proposal.offer, _required(tender)), Stance.SOLICITED)
            ]
            for tender in plan.tenders
        }
        tasks = {n: partial(canvass.at_peer, n, each) for n, each in asked.items() if n != HOME}
        answers = canvass.ask(tasks) + canvass.at_home(asked.get(HOME, []))
        held = {tender.site: tender for tender in answers if is_as_asked(tender)}
        if held.keys() != asked.keys():
            self.objection = next(filter(None, map(refusal_of, answers)), self.objection)
            return None
        tenders = [_with_context_of(tender, held[tender.site]) for tender in plan.tenders]
        return next(iter(self.permitted([self.plan(tenders)])), None)

    def plan(self, tenders: Sequence[PeerOffer]) -> Plan:
        return Plan(tuple(tenders), joined(self._asked, tenders, self._tariff))

    def permitted(self, plans: Sequence[Plan]) -> list[Plan]:
        """Those that pass the filter, the budget and the broker's rules, ranked and priced."""
        wanted = self._ranked(plans, self._preference)
        if plans and not wanted:
            self.objection = InvalidOffer(
                "Some sites made offers, but none passes the filter. Ease it, or leave it out."
            )
        return list(filter(self._is_permitted, wanted))

    def refusal(self) -> QuartermasterError:
        error = self.objection or self._survey.refusal()
        if (
            isinstance(error, NoCapacity)
            and self.ruled
            and self._asked.stance is not Stance.ADVISORY
        ):
            self._note_shortfall(error)
        return error

    def _note_shortfall(self, error: NoCapacity) -> None:
        errand, tenant = self._errand, self._canvass.tenant
        with errand.site.transaction(errand.now, tenant) as work:
            rules = Rules(work.records, tenant, self.ruled, errand.now)
            if rules.note_shortfall(self._asked.offer.parts, error.shortfall):
                work.commit()

    @cached_property
    def ruled(self) -> dict[str, Pool]:
        return ruled_pools(self._errand, self._canvass.tenant)

    @cached_property
    def _survey(self) -> OfferCollector:
        survey, errand = self._surveyed(self._asked), self._errand
        errand.note({name: partial(replace, load=load) for name, load in survey.loads.items()})
        # Quotes take no turn, or a quote before each booking would skip every other peer.
        turn = sum(record.booked for record in errand.records.values())
        offering = {tender.site for tender in survey.offers(survey.whole)} or set(errand.peers)
        first = {
            name: replace(record, load=survey.loads.get(name))
            for name, record in errand.records.items()
            if name in offering
        }
        self._order = selectors.order(self._selector, first, turn, self._random)
        return survey

    def _surveyed(self, asked: Proposal) -> OfferCollector:
        survey = OfferCollector(
            self._canvass, asked, self._sites, self._selector is Selector.LEAST_USED
        )
        survey.run()
        return survey

    def _best_first(self, tenders: Sequence[PeerOffer]) -> list[PeerOffer]:
        """Of one piece. The filter is for whole offers."""
        plans = [Plan((b,), replace(b.proposal, id=f"tender-{n}")) for n, b in enumerate(tenders)]
        return [p.tenders[0] for p in self._ranked(plans, replace(self._preference, filter=None))]

    def _ranked(self, plans: Sequence[Plan], preference: Preference) -> list[Plan]:
        by_id, now = {plan.proposal.id: plan for plan in plans}, self._errand.now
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
        """An earlier option goes before a better site."""
        matcher, parts = Matcher(self._errand.present), answer.offer.parts
        trees = (self._asked.offer.tree, *self._survey.pieces)
        matches = filter(None, (matcher.match(tree, parts) for tree in trees))
        return next((match.picks for match in matches), ())

    @property
    def _pools(self) -> Mapping[str, Sequence[Pool]]:
        known = {name: self._canvass.directory.known(name) or () for name in self._errand.peers}
        return {**known, HOME: list(self._errand.own_pools.values())}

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
        errand, canvass = self._errand, self._canvass
        with errand.site.reading() as records:
            rules = Rules(records, canvass.tenant, self.ruled, errand.now, canvass.slot)
            try:
                rules.check(plan.proposal.offer.parts)
            except PolicyRefused as error:
                return error
        return None

    def _keeps_zones(self, plan: Plan) -> bool:
        pools, zones = self._pools, {}
        for tender in plan.tenders:
            for part in tender.proposal.offer.parts:
                found = (p.attributes.get(ZONE) for p in pools[tender.site] if p.name == part.pool)
                zones[part.name] = next(found, None)
        return all(rule.allows(zones) for rule in self._asked.offer.zone_rules)

    def _starts_apart(self, plan: Plan) -> dict[object, datetime]:
        """By the names of parts that must start together and do not, the latest of their starts."""
        placed = {part.name: part for part in plan.proposal.offer.parts}
        windows: dict[object, list[Part]] = {}
        for part in self._asked.offer.tree.every_part():
            if part.duration and part.name in placed:
                window = part.start, part.end, part.duration
                windows.setdefault(window, []).append(placed[part.name])
        soon, apart = self._errand.present + SKEW, dict[object, datetime]()
        for parts in windows.values():
            if len(starts := {max(part.start, soon) for part in parts}) > 1:
                apart |= dict.fromkeys((part.name for part in parts), max(starts))
        return apart


def _not_before(starts: Mapping[object, datetime], part: Part) -> Part:
    return replace(part, start=starts[part.name]) if part.duration and part.name in starts else part


def _required(tender: PeerOffer) -> list[Part]:
    return [replace(part, optional=()) for part in tender.proposal.offer.parts]


def _with_context_of(first: PeerOffer, held: PeerOffer) -> PeerOffer:
    """The held terms, with what the first tender's choices had settled."""
    before = first.proposal.offer
    optional = {part.name: part.optional for part in before.parts}
    parts = tuple(replace(p, optional=optional[p.name]) for p in held.proposal.offer.parts)
    return replace(held, proposal=replace(held.proposal, offer=replace(before, parts=parts)))
