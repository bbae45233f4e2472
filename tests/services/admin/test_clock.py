from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.errors import Unavailable
from quartermaster.model.notifications import Decision, Endpoint
from quartermaster.model.settings import Retention, Settings
from quartermaster.model.time.clocks import ClockReading, jump_between
from quartermaster.services.accounts import sessions
from quartermaster.services.admin.clock import TIMEKEEPER, GuardedSite
from quartermaster.services.admin.retention import purge_rows
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import history
from quartermaster.services.billing.bank import balance, books, settle_due
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.notifications.outbox import due_messages
from quartermaster.store.admin.clock import SiteClock
from quartermaster.store.database import Database
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, once
from tests.support.settings import apply_settings

TODAY, AHEAD, BEHIND = MONDAY - 2 * DAY, MONDAY + 28 * DAY, MONDAY - 32 * DAY
SLOT, LATER = Offer((once(10),)), Offer((once(1, 40 * 24, 41 * 24),))


@pytest.fixture
def process(site_url):
    """Open the site as a process whose clock shows this time."""
    database = Database(site_url)
    yield lambda now: GuardedSite(database, lambda: now)
    database.close()


@pytest.fixture
def booked(site, process):
    bank = Bank(funding=Funding(amount=Decimal(10_000), every=DAY))
    tariff = Tariff(currency="EUR", rates={"compute": Decimal(1)}, bank=bank)
    apply_settings(site, Settings(tariff=tariff, retention=Retention(audit=7 * DAY)))
    return create_agreement(process(TODAY), ALICE, SLOT, TODAY)


def let_the_jump_last(site, duration):
    def earlier(reading):
        times = ("time", "uptime", "database_time")
        return replace(reading, **{name: getattr(reading, name) - duration for name in times})

    with site.writing() as records:
        stored = records.clock.get()
        records.clock.put(SiteClock(stored.last, earlier(stored.jumped)))
        records.commit()


def test_a_lone_clock_that_is_ahead_books_and_frees_nothing(process, booked):
    # It starts before the slot, but the wrong clock looks only from its own now.
    create_agreement(process(AHEAD), BOB, Offer((once(1, 0, 41 * 24),)), AHEAD)
    with pytest.raises(NoCapacity):
        create_agreement(process(TODAY), BOB, Offer((once(1),)), TODAY)
    create_agreement(process(TODAY), BOB, Offer((once(10, 24, 30),)), TODAY)


def test_a_clock_that_is_ahead_moves_no_money_that_is_not_due(site, process, booked):
    lease = replace(LATER, initial_termination=DAY)
    create_agreement(process(TODAY), ALICE, lease, TODAY)
    before = books(site)
    settle_due(process(AHEAD), AHEAD)
    assert balance(process(AHEAD), "alice", AHEAD).escrowed == 24
    assert books(site) == before
    terminate(process(TODAY), ALICE, booked.key, None, TODAY)
    assert books(site)["revenue"] == 0


def test_what_cannot_be_undone_waits_until_a_jump_has_lasted(site, process, booked):
    long = create_agreement(process(TODAY), ALICE, Offer((once(1, 24, 60 * 24),)), TODAY)
    smaller = [replace(POOLS[0], capacity=5), POOLS[1]]
    changes = (
        lambda: terminate(process(AHEAD), ALICE, long.key, None, AHEAD),
        lambda: purge_rows(process(AHEAD), AHEAD),
        lambda: apply_pools(process(AHEAD), smaller, AHEAD),
    )
    apply_pools(process(AHEAD), POOLS, AHEAD)
    let_the_jump_last(site, 55 * MINUTE)
    for change in changes:
        with pytest.raises(Unavailable, match="clock has jumped"):
            change()
    let_the_jump_last(site, 6 * MINUTE)
    for change in changes:
        change()
    assert [each.state for each in history(site, AHEAD)] == ["Complete", "Terminated"]


def test_what_was_booked_after_the_jump_can_be_cancelled(site, process, booked):
    new = create_agreement(process(AHEAD), BOB, LATER, AHEAD)
    terminate(process(AHEAD), BOB, new.key, None, AHEAD)
    assert books(site)["revenue"] == 80


def test_a_clock_that_is_behind_writes_nothing(process, booked):
    with pytest.raises(Unavailable, match="clock has jumped"):
        terminate(process(BEHIND), ALICE, booked.key, None, BEHIND)
    with pytest.raises(Unavailable, match="clock has jumped"):
        process(BEHIND).check()
    process(TODAY).check()


def test_no_jump_is_believed_beside_a_running_server(site, process, booked):
    process(AHEAD).check()
    let_the_jump_last(site, 2 * HOUR)
    with site.leading(TIMEKEEPER) as leads:
        assert leads()
        with pytest.raises(Unavailable, match="a running server has"):
            create_agreement(process(AHEAD), BOB, LATER, AHEAD)


def test_a_process_notices_that_its_own_clock_jumps(site_url, booked, clock):
    clock.now = TODAY
    with GuardedSite(Database(site_url), clock) as running:
        assert running.confirmed_time() == TODAY
        clock.now = AHEAD
        assert running.confirmed_time() < TODAY + MINUTE


def test_agreements_are_booked_again_when_a_believed_jump_is_taken_back(site, process, booked):
    process(AHEAD).check()
    let_the_jump_last(site, 2 * HOUR)
    create_agreement(process(AHEAD), BOB, LATER, AHEAD)
    with site.reading() as records:
        assert not records.entries.owned_by(booked.key)

    with pytest.raises(Unavailable):
        process(TODAY).check()
    let_the_jump_last(site, 2 * HOUR)
    with pytest.raises(NoCapacity):
        create_agreement(process(TODAY), BOB, Offer((once(1),)), TODAY)


def test_messages_and_sessions_are_not_left_in_the_future(site, process, booked):
    mine = sessions.issue(process(TODAY), ALICE, "session", TODAY)
    too_long = sessions.issue(process(AHEAD), ALICE, "session", AHEAD)
    decision = Decision(
        to=Endpoint("http://localhost/"),
        agreement_key=booked.key,
        agreement_id="job",
        accepted=True,
        reason=None,
    )
    with site.writing() as records:
        records.outbox.add(decision, AHEAD)
        records.commit()
    assert sessions.holder(site, mine, "session", TODAY)
    assert not sessions.holder(site, too_long, "session", TODAY)
    assert [queued.message for queued in due_messages(site, TODAY)] == [decision]


@pytest.mark.parametrize(
    ("gap", "boot", "uptime", "database_gap", "is_networked", "wait"),
    [
        pytest.param(30 * DAY, "same", 30 * DAY, 30 * DAY, False, None, id="server off"),
        pytest.param(30 * DAY, "new", MINUTE, 30 * DAY, True, None, id="PostgreSQL saw it"),
        pytest.param(10 * MINUTE, "new", MINUTE, 10 * MINUTE, False, None, id="reboot"),
        pytest.param(30 * DAY, "new", MINUTE, 30 * DAY, False, 5 * MINUTE, id="machine off"),
        pytest.param(30 * DAY, "same", MINUTE, 30 * DAY, True, HOUR, id="both clocks set"),
        pytest.param(30 * DAY, "new", MINUTE, MINUTE, True, HOUR, id="PostgreSQL denies it"),
        pytest.param(4 * MINUTE, "same", MINUTE, 4 * MINUTE, False, 3 * MINUTE, id="small step"),
        pytest.param(MINUTE, "same", MINUTE, 30 * DAY, True, None, id="PostgreSQL is wrong"),
    ],
)
def test_how_long_a_gap_is_doubted(gap, boot, uptime, database_gap, is_networked, wait):
    last = ClockReading(TODAY, "same", timedelta(0), TODAY, is_networked)
    now = ClockReading(TODAY + gap, boot, uptime, TODAY + database_gap, is_networked)
    waited = None if now.continues(last) else jump_between(last, now, now).believed_at - now.time
    assert waited == wait


def test_a_clock_that_comes_back_to_the_databases_is_believed_at_once():
    last = ClockReading(AHEAD, "same", timedelta(0), TODAY, True)
    now = ClockReading(TODAY + MINUTE, "same", MINUTE, TODAY + MINUTE, True)
    assert jump_between(last, now, now).believed_at == now.time
