"""The broker's own pools, as one of the sites of a co-reservation."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress

from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.amendments import is_assured_already
from quartermaster.model.agreements.negotiations import Proposal, Refusal, Stance
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidOffer, QuartermasterError
from quartermaster.model.sharing import PolicyRefused
from quartermaster.planner.placement.arrangement import arrange
from quartermaster.planner.placement.counter_offers import left_out
from quartermaster.planner.placement.matching import candidate_pools
from quartermaster.services.agreements import holds
from quartermaster.services.agreements.admission import Admission
from quartermaster.services.agreements.queries import local_parts
from quartermaster.services.capacity.overload import as_assured
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.forwarded_offers import LOCAL_SITE, PeerOffer


class LocalSite:
    """Plans offers in the broker's own pools, which it locks, ignoring what is in `slot`."""

    def __init__(
        self,
        work: UnitOfWork,
        tenant: str,
        offers: Iterable[Offer],
        slot: str,
        changing: Agreement | None = None,
    ) -> None:
        self._work, self._current = work, {p.name: p for p in local_parts(changing)}
        self._changing = changing
        pools = work.records.pools.all()
        wanted = (candidate_pools(offer, pools) for offer in offers)
        work.lock({place.pool for place in holds.entries_in_slot(work, slot)}.union(*wanted))
        self.rivals = holds.entries_in_slot(work, slot)
        self._admission = Admission(work, tenant, slot)

    def arranged(self, offer: Offer) -> Offer:
        work, context = self._work, self._admission.planning_context(self._current)
        if changing := self._changing:
            context.is_assured = is_assured_already(changing, offer, work.pools.values(), work.now)
        with (
            self._work.setting_aside(self.rivals),
            as_assured(self._work, self.rivals) if self._current else nullcontext(),
        ):
            terms = arrange(context, offer)
        for part in terms.parts:
            if self._work.pools[part.placed_in].approval:
                raise InvalidOffer(
                    f'The pool "{part.pool}" needs approval, so it cannot be booked together '
                    f'with other sites. Ask for part "{part.name}" in an offer of its own.'
                )
        return terms

    def fits(self, offer: Offer) -> bool:
        with suppress(InvalidOffer, NoCapacity, PolicyRefused):
            return len(self.arranged(offer).parts) == len(offer.parts)
        return False

    def answer(self, asked: Proposal) -> PeerOffer:
        """Return the local answer to a proposal. It holds nothing yet, whatever its stance."""
        stance = Stance.ADVISORY if asked.stance is Stance.ADVISORY else Stance.ACCEPTABLE
        try:
            terms = self.arranged(asked.offer)
        except (InvalidOffer, NoCapacity, PolicyRefused) as error:
            return PeerOffer(LOCAL_SITE, rejection(asked, error))
        answer = Proposal(
            id=asked.id,
            counter_to=asked.id,
            stance=stance,
            offer=terms,
            changes=left_out(asked.offer, terms),
            price=self._admission.price(terms),
        )
        return PeerOffer(LOCAL_SITE, answer)


def rejection(asked: Proposal, error: QuartermasterError) -> Proposal:
    shortfall = error.shortfall if isinstance(error, NoCapacity) else None
    return Proposal(
        id=asked.id,
        counter_to=asked.id,
        stance=Stance.REJECTED,
        offer=asked.offer,
        refusal=Refusal(error.code, str(error), shortfall),
    )
