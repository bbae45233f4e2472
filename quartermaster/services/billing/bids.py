"""Bids in a pool's auction. Shares and prices are computed on demand, and never stored."""

from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.market.auction import mean_price, shares, whole_units
from quartermaster.market.pricing import Prices, cost, over_budget
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer, State, earliest
from quartermaster.model.agreements.choices import guarantees_in
from quartermaster.model.agreements.parts import Interval, Part, Recurrence
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.billing.costs import Shown
from quartermaster.model.billing.money import rounded
from quartermaster.model.billing.prices import HOURLY, AuctionState, Basis, BidShare, Price, Rate
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.text import check_ahead
from quartermaster.planner.placement.matching import check_pool_names
from quartermaster.services.agreements.admission import new_agreement
from quartermaster.services.agreements.conclusion import conclude_agreement
from quartermaster.services.capacity.free_capacity import auction_size
from quartermaster.services.short_transactions import loading_outside_locks
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.database import Repositories

# A bid is paid for in advance, as a whole.
_LONGEST = timedelta(days=366)


@loading_outside_locks
def place_bid(
    site: Site, caller: Account, offer: Offer, now: datetime, shown: Shown | None = None
) -> Agreement:
    with site.transaction(now) as work:
        records = work.records
        work.lock({part.pool for part in offer.parts if part.pool})
        if earlier := records.agreements.retry_of(caller.name, offer, now):
            return earlier
        agreement = agreement_for(work, caller, offer)
        # An entry that takes nothing, by which it is renewed, ended and enforced like any other.
        entries = [_with_quantity(part, Constant(0)) for part in agreement.parts]
        conclude_agreement(work, agreement, offer, entries, actor=caller, shown=shown)
        records.bids.add(agreement, _bid(work, offer).amount)
        work.commit()
        return agreement


def agreement_for(work: UnitOfWork, caller: Account, offer: Offer) -> Agreement:
    """Check a bid, and return its agreement without storing it."""
    part, bid = _part(work, offer), _bid(work, offer)
    terms = replace(offer, parts=(part,), ignored=(), preemptible=False)
    agreement = new_agreement(caller, offer, terms, State.OBSERVED, work.now)
    return replace(agreement, price=_price(work, offer, part, bid), bid=bid)


def auction_states(site: Site, now: datetime) -> list[AuctionState]:
    with site.reading() as records:
        tariff, pools = records.settings.get().tariff, {p.name: p for p in records.pools.all()}
        prices = Prices(records, pools, now)
        return [
            AuctionState(
                pool=name,
                size=auction.size,
                units=pool.units,
                bids=len(records.bids.counting(name, now)),
                price=mean_price(records.bids.total(name, now), auction.size),
                lease_price=prices.rate_in(name).amount,
                currency=tariff.currency or "",
            )
            for name, pool in pools.items()
            if (auction := tariff.auctions.get(name))
        ]


def share_of(site: Site, agreement: Agreement, now: datetime) -> BidShare | None:
    """Return the bid's share, or None for a lease. A bid that is not running has a share of 0."""
    if agreement.bid is None:
        return None
    with site.reading() as records:
        return share_in(records, agreement, now)


def share_in(records: Repositories, bid: Agreement, now: datetime) -> BidShare:
    (name,), key = bid.pools, bid.key
    pool = next((pool for pool in records.pools.all() if pool.name == name), None)
    bids = records.bids.counting(name, now)
    if pool is None or key not in bids:
        return BidShare(share=0, amount=0, units=pool.units if pool else "")
    amount = whole_units(bids, auction_size(records, pool, now))[key]
    return BidShare(share=float(shares(bids)[key]), amount=amount, units=pool.units)


def _part(work: UnitOfWork, offer: Offer) -> Part:
    """Check the bid's one part, and return it with the auction's size: the most it can get."""
    if offer.choices or offer.zone_rules or len(offer.parts) != 1 or not offer.parts[0].pool:
        raise InvalidOffer("A bid is for one pool. Give it one part, which names that pool.")
    (part,) = offer.parts
    check_pool_names(offer, work.records.pools.all())
    pool, auctions = work.pools.get(part.placed_in), work.records.settings.get().tariff.auctions
    if pool is None or pool.name not in auctions:
        raise InvalidOffer(
            f'The pool "{part.pool}" has no auction. Leave the bid out to lease from it. '
            f"Pools with an auction: {', '.join(sorted(auctions)) or 'none'}."
        )
    part = part.starting_at(work.now) if part.from_now else part
    first, *later = part.intervals
    varies = later or first.offset or part.trend or part.skips or part.spikes or part.duration
    rules = {
        "gets a share of the auction, so it cannot follow its usage": not part.follow,
        f"needs an end, at most {_LONGEST.days} days after its start": (
            part.end is not None and part.end - max(part.start, work.now) <= _LONGEST
        ),
        "runs from its start to its end: give it one constant quantity, and no recurrence": (
            isinstance(first.quantity, Constant)
            and part.recurrence is Recurrence.NONE
            and not varies
        ),
        "takes the pool as it is: leave out requirements and dimensions": (
            not (part.requires or part.each)
        ),
        "is promised no amount: leave out the guarantee, or lease": (
            not guarantees_in(offer.foreign)
        ),
        f'cannot wait for approval, which the pool "{pool.name}" needs: lease': not pool.approval,
    }
    for rule, holds in rules.items():
        if not holds:
            raise InvalidOffer(f"A bid {rule}.")
    check_ahead(part.end, "endTime", work.now)
    return _with_quantity(part, Constant(auctions[pool.name].size, units=pool.units))


def _with_quantity(part: Part, quantity: Constant) -> Part:
    return replace(part, intervals=(Interval(timedelta(0), quantity),))


def _bid(work: UnitOfWork, offer: Offer) -> Price:
    bid, currency = offer.bid, work.records.settings.get().tariff.currency or ""
    if bid is None or not bid.amount or bid.per not in (None, HOURLY):
        raise InvalidOffer("The bid must be an amount above 0 for each hour.")
    if bid.currency.upper() != currency.upper():
        raise InvalidOffer(f'The bid is in the currency "{bid.currency}". Bid in {currency}.')
    return Price(rounded(bid.amount), currency, HOURLY)


def _price(work: UnitOfWork, offer: Offer, part: Part, bid: Price) -> Price:
    start, end = max(part.start, work.now), earliest(part.end, offer.expiration_time) or work.now
    basis = Basis({part.name: Rate(bid.amount, flat=True)}, start, end)
    price = Price(rounded(cost([part], basis, start, end)), bid.currency, None, basis)
    tariff = work.records.settings.get().tariff
    if offer.budget and (refusal := over_budget(price, offer.budget, tariff)):
        raise refusal
    return price
