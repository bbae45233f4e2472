import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial

import pytest

from quartermaster.formats.changes import changed_parts, offer_to_change
from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import HoldReference
from quartermaster.model.agreements.parts import Term
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.billing.costs import Costs, CostsChanged, Shown
from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.errors import InvalidRequest, QuartermasterError
from quartermaster.model.settings import Settings
from quartermaster.model.time.moves import schedule_of
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.billing import bank
from quartermaster.services.capacity import maintenance
from quartermaster.services.site_service import SiteService
from quartermaster.store.tables import metadata
from tests.support.auctions import bid_of
from tests.support.bargaining import Talks
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, daily, once
from tests.support.priced import PRICED, market
from tests.support.settings import apply_settings

EVER = datetime(2000, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)


def priced(site, rate="1", funding=None):
    funding = funding or Funding(amount=Decimal(5000), every=1000 * DAY)
    rules = Bank(funding=funding, notice=DAY, cancellation_fee=Decimal("0.5"))
    tariff = Tariff(currency="EUR", rates={"compute": Decimal(rate)}, bank=rules)
    apply_settings(site, Settings(tariff=tariff))


def book(site, clock, *parts, by=ALICE, **terms):
    return SiteService(site, clock.now).create_agreement(by, Offer(parts, **terms), may_wait=True)


def everything(site):
    with site.reading() as records:
        tables = metadata.tables.items()
        return {name: records.connection.execute(table.select()).all() for name, table in tables}


def change(site, clock, agreement, offer, shown):
    talks = Talks(site, clock, agreement=agreement.key)
    (held,) = talks.ask(*offer.parts, to=agreement.agreement_id)
    hold, service = HoldReference(talks.key, held.id, agreement.key), SiteService(site, clock.now)
    try:
        return service.create_agreement(ALICE, held.offer, hold=hold, shown=shown)
    except CostsChanged:
        service.terminate_negotiation(ALICE, talks.key)
        raise


def some_change(chance, agreement, now):
    coming = [each for each in schedule_of(agreement.parts[0], now) if each.start > now + HOUR]
    asked = [{"quantity": chance.randint(1, 3)}, {"extend": chance.randint(1, 30) * HOUR}]
    for each in chance.sample(coming, min(len(coming), 2)):
        moved = {"move": (each.start, each.start + HOUR)}
        asked += [{"unskip": each.start}] * 4 if each.is_skipped else [{"skip": each.start}, moved]
    parts = changed_parts(agreement, None, chance.choice(asked), now)
    return offer_to_change(agreement, parts)


@pytest.mark.parametrize("seed", range(3))
def test_what_a_preview_shows_is_what_the_statement_gets(site, clock, seed):
    chance, keys, done = random.Random(seed), [], Counter()
    priced(site, "0.37", Funding(amount=Decimal(5000), recharge=DAY) if seed == 2 else None)
    clock.now = MONDAY - DAY
    for step in range(45):
        clock.advance(timedelta(seconds=chance.randint(600, 15_000)))
        if step == 20:
            maintenance.plan(site, "compute", clock.now, clock.now + DAY, clock.now, displace=True)
        now, service = clock.now, SiteService(site, clock.now)
        known = (read_any_agreement(site, key, now) for key in keys)
        live = [
            each for each in known if each.state.holds_capacity and each.last_moment > now + HOUR
        ]
        kind = (
            chance.choice(["book", "change", "change", "change", "cancel"])
            if len(live) > 1
            else "book"
        )
        before = bank.balance(site, "alice", now).available
        lines, stored = len(list(bank.statement(site, "alice", *EVER, now))), everything(site)
        try:
            if kind == "book":
                hours = (now - MONDAY) / HOUR + chance.choice([0, 5, 30])
                series = daily(1, days=12)
                part = chance.choice([once(Pmf(((1, 0.9), (2, 0.1))), hours, hours + 40), series])
                offer = Offer((part,), initial_termination=chance.choice([None, None, 2 * DAY]))
                preview = service.preview_booking(ALICE, offer)
                act = partial(service.create_agreement, ALICE, offer)
            elif kind == "change":
                offer = some_change(chance, agreement := chance.choice(live), now)
                preview = service.preview_change(ALICE, agreement.key, offer)
                act = partial(change, site, clock, agreement, offer)
            else:
                preview = service.preview_cancellation(ALICE, key := chance.choice(live).key)
                act = partial(service.terminate, ALICE, key, None)
        except QuartermasterError:
            continue
        finally:
            assert everything(site) == stored
        made, costs = act(shown=Shown.parse(str(preview.shown))), preview.costs
        keys += [made.key] if kind == "book" else []
        moved = list(bank.statement(site, "alice", *EVER, now))[lines:]
        assert (costs.price, costs.balance) == (
            made and made.price,
            bank.balance(site, "alice", now).available,
        )
        assert costs.total == before - costs.balance == -sum(line.amount for line in moved)
        assert costs.fee == -sum(line.amount for line in moved if line.kind == "fee")
        done.update([kind, *(["fee"] if costs.fee else [])])
    assert min(done[each] for each in ("book", "change", "cancel", "fee")) >= 1, done


def test_a_refund_that_runs_down_can_be_confirmed_until_the_time_that_was_shown(site, clock):
    priced(site)
    first, second = (book(site, clock, once(3, 0, 100)).key for _ in range(2))
    clock.now = MONDAY + 10 * HOUR
    service = SiteService(site, clock.now)
    late, timely = (service.preview_cancellation(ALICE, key) for key in (first, second))
    assert (late.costs.refund, late.costs.fee, late.later.refund) == (270, 36, Decimal("269.75"))
    with pytest.raises(CostsChanged, match="amounts have changed"):
        SiteService(site, late.until + MINUTE).terminate(ALICE, first, None, late.shown)
    SiteService(site, timely.until).terminate(ALICE, second, None, timely.shown)
    assert read_any_agreement(site, first, late.until).state == "Observed"
    assert bank.balance(site, "alice", late.until).available == 4400 - timely.later.total


def test_a_booking_from_now_costs_no_more_than_was_shown(site, clock):
    priced(site)
    clock.now = MONDAY
    offer = Offer((replace(once(6, 0, 10), from_now=(Term.START,)),))
    preview = SiteService(site, clock.now).preview_booking(ALICE, offer)
    made = SiteService(site, MONDAY + MINUTE).create_agreement(ALICE, offer, shown=preview.shown)
    assert (preview.costs.total, made.price.amount) == (60, Decimal("59.9"))


def test_a_new_rate_a_fee_or_a_lower_balance_refuses_and_changes_nothing(site, clock):
    priced(site)
    offer, agreement = Offer((once(1, 0, 10),)), book(site, clock, once(2, 0, 10))
    smaller, service = offer_to_change(agreement, offer.parts), SiteService(site, clock.now)
    booking, changing = (
        service.preview_booking(ALICE, offer),
        service.preview_change(ALICE, agreement.key, smaller),
    )
    assert (changing.costs.total, changing.later) == (-10, None)
    bank.deposit(site, "alice", Decimal(-1), "", clock.now)
    with pytest.raises(CostsChanged, match="balance has fallen"):
        service.create_agreement(ALICE, offer, shown=booking.shown)
    bank.deposit(site, "alice", Decimal(21), "", clock.now)
    priced(site, "1.01")
    with pytest.raises(CostsChanged, match="amounts have changed"):
        service.create_agreement(ALICE, offer, shown=booking.shown)
    priced(site)
    clock.now = MONDAY - HOUR
    with pytest.raises(CostsChanged, match="amounts have changed"):
        change(site, clock, agreement, smaller, changing.shown)
    assert read_any_agreement(site, agreement.key, clock.now).version == 1
    assert bank.balance(site, "alice", clock.now).available == 5000
    assert service.create_agreement(ALICE, offer, shown=booking.shown).price.amount == 10


def test_a_counter_offer_is_previewed_without_using_it_up(site, clock):
    priced(site)
    book(site, clock, once(6, 0, 10), by=BOB)
    talks, service = Talks(site, clock), SiteService(site, clock.now)
    held = next(each for each in talks.ask(once(5, 0, 10)) if each.price.amount == 40)
    preview = service.preview_hold(ALICE, hold := HoldReference(talks.key, held.id))
    service.create_agreement(ALICE, held.offer, hold=hold, shown=preview.shown)
    assert preview.costs.balance == bank.balance(site, "alice", clock.now).available == 4960


def test_where_no_money_moves_a_preview_has_no_balance(site, clock):
    service, offer = SiteService(site, clock.now), Offer((once(4, 0, 10),))
    free = service.preview_booking(ALICE, offer)
    assert free.costs == Costs()
    apply_settings(site, PRICED)
    stated = service.preview_booking(ALICE, offer).costs
    assert (stated.price.amount, stated.total, stated.balance) == (10, 0, None)
    with pytest.raises(CostsChanged):
        service.create_agreement(ALICE, offer, shown=free.shown)
    priced(site)
    book(site, clock, once(10, 0, 10), by=BOB)
    queued = service.preview_booking(ALICE, offer := replace(offer, wait_until=DAY), may_wait=True)
    assert (queued.waits, queued.costs.price.amount, queued.costs.total) == (True, 40, 0)
    assert service.create_agreement(ALICE, offer, may_wait=True, shown=queued.shown).place == 1


def test_a_bid_is_previewed_and_an_operator_cancels_without_a_fee(site, clock):
    apply_settings(site, market())
    clock.now = MONDAY
    service, offer = SiteService(site, clock.now), bid_of(2, 0, 10)
    preview = service.preview_booking(ALICE, offer)
    service.create_agreement(ALICE, offer, shown=preview.shown)
    assert preview.costs.balance == bank.balance(site, "alice", clock.now).available == 80
    priced(site)
    key = book(site, clock, once(1, 1, 11)).key
    callers = ALICE, Account("olga", Role.OPERATOR)
    assert [service.preview_cancellation(each, key).costs.fee for each in callers] == [5, 0]


@pytest.mark.parametrize("text", ["", "1 2 3", "a b c d e f g", "NaN " * 7, "1e999999 " * 7])
def test_amounts_that_cannot_be_read_confirm_nothing(text):
    with pytest.raises(InvalidRequest, match="Nothing was done"):
        Shown.parse(text)
