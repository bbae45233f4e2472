"""Issuing and redeeming, on both databases. The signature has its tests in tests/server."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal
from threading import Barrier

import pytest

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import State
from quartermaster.model.agreements.negotiations import BEARER, HoldReference, Stance
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.prices import Price, Tariff
from quartermaster.model.errors import (
    AgreementIdInUse,
    InvalidOffer,
    LimitReached,
    NotAllowed,
    OfferExpired,
    OfferUnknown,
    OfferUsed,
)
from quartermaster.model.settings import Allowance, Settings
from quartermaster.model.sharing import PolicyRefused, Quota, Sharing
from quartermaster.services.accounts.management import add_account, audit_log
from quartermaster.services.admin.retention import purge
from quartermaster.services.agreements.negotiations import terminate_negotiation
from quartermaster.services.agreements.queries import history
from quartermaster.services.agreements.tickets import issue_ticket, redeem_ticket
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, MINUTE, once
from tests.support.settings import apply_settings

AGENT = Account("agent", Role.BROKER)
sqlite_only = pytest.mark.parametrize("dialect", ["sqlite"])


@pytest.fixture
def issue(site, clock):
    add_account(site, AGENT.name, None, AGENT.role)

    def issue(deal, answer, holder=None, sign=lambda ticket: ticket):
        hold = HoldReference(deal.key, answer.id)
        return issue_ticket(site, deal.by, hold, holder, clock.now, factory="urn:here", sign=sign)

    return issue


@pytest.fixture
def get(site, clock, talks, issue):
    """A ticket whose negotiation has been terminated."""

    def get(part, by=ALICE, holder=None, **offer):
        deal = talks(by=by)
        ticket = issue(deal, deal.ask(part, **offer)[0], holder)
        terminate_negotiation(site, by, deal.key, clock.now)
        return ticket

    return get


@pytest.fixture
def redeem(site, clock):
    return lambda ticket, by=ALICE, id=None: redeem_ticket(site, by, ticket, id, clock.now)


def test_a_ticket_outlives_its_negotiation_and_books_once(get, redeem, free, clock, site):
    ticket = get(once(6))
    assert free() == [10, 4, 10]
    agreement = redeem(ticket, id="run")
    assert (agreement.tenant, agreement.parts) == ("alice", ticket.proposal.offer.parts)
    clock.advance(DAY)
    assert redeem(ticket, id="run").key == agreement.key
    for id in ("other", None):
        with pytest.raises(OfferUsed, match="redeemed already"):
            redeem(ticket, id=id)
    assert free() == [10, 4, 10]
    events = {event.action for event in audit_log(site, 99) if event.subject == ticket.id}
    assert events == {"ticket.issue", "ticket.redeem"}


def test_of_those_who_race_for_a_bearer_ticket_one_wins(get, site, site_url, clock, free):
    ticket, start = get(once(2), AGENT, BEARER), Barrier(4)

    def race(by):
        with Site.open(site_url) as own:
            start.wait(30)
            try:
                return redeem_ticket(own, by, ticket, None, clock.now).state
            except OfferUsed:
                return "used"

    with ThreadPoolExecutor(4) as threads:
        outcomes = sorted(threads.map(race, [ALICE, BOB, AGENT, ALICE]))
    assert outcomes == [State.OBSERVED, "used", "used", "used"]
    assert (len(history(site, clock.now)), free()) == (1, [10, 8, 10])


def test_a_late_ticket_holds_nothing_and_is_late_even_once_purged(get, redeem, free, clock, site):
    ticket = get(once(6))
    for wait in (5 * MINUTE, 8 * DAY):
        clock.advance(wait)
        purge(site, clock.now)
        with pytest.raises(OfferExpired, match="ticket expired at 2027-01-01T00:05"):
            redeem(ticket)
        assert free() == [10]
    with site.reading() as records:
        assert records.tickets.lock(ticket.id) is None


@sqlite_only
def test_only_the_holder_redeems_and_only_a_broker_names_another(get, redeem):
    for holder in ("bob", BEARER):
        with pytest.raises(NotAllowed, match="Only a broker"):
            get(once(1), holder=holder)
    with pytest.raises(NotAllowed, match="OnBehalfOf"):
        get(once(1), on_behalf_of="dana")
    with pytest.raises(InvalidOffer, match='"carol" has no account'):
        get(once(1), AGENT, "carol")
    ticket = get(once(1), AGENT, "bob", on_behalf_of="dana")
    for other in (ALICE, AGENT):
        with pytest.raises(NotAllowed, match="another account"):
            redeem(replace(ticket, holder=other.name), other)
    agreement = redeem(ticket, BOB)
    assert (agreement.tenant, agreement.on_behalf_of) == ("bob", None)
    assert redeem(get(once(1), AGENT, on_behalf_of="dana"), AGENT).on_behalf_of == "dana"


@sqlite_only
def test_a_bearers_retry_is_no_one_elses(get, redeem, book):
    ticket = get(once(1), AGENT, BEARER)
    book(once(1), by=BOB, agreement_id="run")
    with pytest.raises(AgreementIdInUse):
        redeem(ticket, BOB, "run")
    redeem(ticket, ALICE, "run")
    with pytest.raises(OfferUsed):
        redeem(ticket, BOB, "run")


@sqlite_only
def test_issuing_ends_the_bargaining_and_can_be_sent_again(talks, issue, free):
    deal = talks(by=AGENT)
    (first,), (second,) = deal.ask(once(2, 1, 2)), deal.ask(once(6))
    ticket = issue(deal, second)
    assert (issue(deal, second), free()) == (ticket, [10, 4, 10])
    for again in (
        lambda: issue(deal, first),
        lambda: issue(deal, second, "bob"),
        lambda: deal.commit(second),
        lambda: deal.ask(once(1)),
    ):
        with pytest.raises(OfferUsed):
            again()


@sqlite_only
def test_only_a_live_acceptable_offer_of_a_new_agreement_becomes_a_ticket(
    talks, issue, book, clock
):
    deal, change = talks(), talks(agreement=book(once(1)).key)
    (advice,), (held,) = deal.ask(once(1), stance=Stance.ADVISORY), deal.ask(once(1))
    with pytest.raises(OfferExpired, match="Advisory"):
        issue(deal, advice)
    with pytest.raises(OfferUnknown):
        issue(deal, replace(held, id="offer-1"))
    with pytest.raises(InvalidOffer, match="change to an agreement"):
        issue(change, change.ask(once(2))[0])
    clock.advance(5 * MINUTE)
    with pytest.raises(OfferExpired, match="expired at"):
        issue(deal, held)


@sqlite_only
def test_an_offer_that_cannot_be_signed_can_still_be_committed(talks, issue):
    def refuse(_):
        raise InvalidOffer("Too large.")

    (answer,) = (deal := talks()).ask(once(1))
    with pytest.raises(InvalidOffer, match="Too large"):
        issue(deal, answer, sign=refuse)
    assert deal.commit(answer).state is State.OBSERVED


def test_a_ticket_counts_as_one_hold_and_as_idle_until_redeemed(site, get, redeem, talks, clock):
    apply_settings(site, Settings(allowance=Allowance(holds=1, idle_holding=5 * MINUTE)))
    ticket = get(once(1))
    with pytest.raises(LimitReached, match="1 holds"):
        talks().ask(once(1))
    clock.advance(4 * MINUTE)
    redeem(ticket)
    get(once(1))
    clock.advance(4 * MINUTE)
    with pytest.raises(LimitReached, match="1 holds"):
        talks().ask(once(1))
    clock.advance(MINUTE)
    with pytest.raises(LimitReached, match="without committing"):
        talks().ask(once(1))


@sqlite_only
def test_the_redeemers_quota_holds_and_the_price_is_the_tickets(site, get, redeem, book, free):
    def charge(rate):
        quotas = tuple(Quota(tenant=name, pool="compute", peak=4) for name in ("alice", "bob"))
        tariff = Tariff(currency="EUR", rates={"compute": Decimal(rate)})
        apply_settings(site, Settings(sharing=Sharing(quotas=quotas), tariff=tariff))

    charge(1)
    ticket = get(once(4), AGENT, BEARER)
    charge(2)
    book(once(1))
    with pytest.raises(PolicyRefused, match="alice"):
        redeem(ticket)
    assert free() == [10, 5, 10]
    assert redeem(ticket, BOB).price == ticket.proposal.price == Price(Decimal(32), "EUR")


@sqlite_only
def test_a_part_must_still_fit_when_it_joins_the_redeemers_group(get, redeem, book):
    part = once(Pmf(((2, 0.95), (8, 0.05))), group="web")
    book(part)
    ticket = get(part, AGENT, BEARER)
    with pytest.raises(NoCapacity):
        redeem(ticket)
    assert redeem(ticket, BOB).state is State.OBSERVED


@sqlite_only
def test_a_ticket_does_not_get_round_approval(site, clock, get, redeem):
    apply_pools(site, [replace(pool, approval=True) for pool in POOLS], clock.now)
    assert redeem(get(once(1))).state is State.PENDING
