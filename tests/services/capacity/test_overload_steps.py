import random
from contextlib import nullcontext
from dataclasses import replace

import pytest
from sqlalchemy import Engine, event

from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidSite
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.capacity import maintenance, overload
from quartermaster.services.capacity.overload import restore_degraded
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, HOUR, MINUTE, MONDAY, once

COMPUTE, STORAGE = POOLS
WINDOW = MONDAY + 10 * HOUR, MONDAY + 12 * HOUR


class Killed(BaseException):
    pass


@pytest.fixture
def book_in_order(book, clock):
    def book_in_order(parts):
        agreements = []
        for part in parts:
            agreements.append(book(part))
            clock.advance(MINUTE)
        return agreements

    return book_in_order


@pytest.fixture
def left(site, clock):
    """What each agreement keeps at an hour, or None if it has no cut then."""

    def left(agreements, hour=10):
        read = (read_any_agreement(site, each.key, clock.now) for each in agreements)
        time = MONDAY + hour * HOUR
        return [a.degradations[0].left_at(time) if a.degradations else None for a in read]

    return left


@pytest.fixture
def after_the_search(monkeypatch):
    """Run something once, between the next search and its first transaction."""

    def after_the_search(action):
        load = Site.load_ledgers
        search, searched = overload.plan_overload, []

        def plan(*args):
            searched.append(True)
            return search(*args)

        def load_ledgers(site, pools):
            if searched:
                monkeypatch.undo()
                action()
            load(site, pools)

        monkeypatch.setattr(overload, "plan_overload", plan)
        monkeypatch.setattr(Site, "load_ledgers", load_ledgers)

    return after_the_search


def test_a_dry_run_opens_no_write_transaction(site, clock, book, monkeypatch):
    book(once(8))
    statements = []

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    monkeypatch.setattr(site._database, "writing", None)
    event.listen(Engine, "before_cursor_execute", note)
    try:
        _, effects = maintenance.plan(site, "compute", *WINDOW, clock.now, dry_run=True)
        smaller = [replace(COMPUTE, capacity=5), STORAGE]
        (change,) = apply_pools(site, smaller, clock.now, displace=True, dry_run=True)
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert [each.kind for each in (*effects, *change.effects)] == ["degraded", "degraded"]
    assert statements
    assert not any("FOR UPDATE" in each for each in statements)


@pytest.mark.parametrize("steps", [0, 1])
def test_the_periodic_task_finishes_what_a_kill_left(
    steps, site, site_url, clock, book, book_in_order, left, monkeypatch
):
    agreements = book_in_order([once(1)] * 10)
    carry_out, done = overload.carry_out, []

    def dying(*args):
        carry_out(*args)
        if len(done) == steps:
            raise Killed
        done.append(True)

    with monkeypatch.context() as patch, Site.open(site_url) as command:
        patch.setattr(overload, "carry_out", dying)
        with pytest.raises(Killed):
            maintenance.plan(command, "compute", *WINDOW, clock.now, amount=7, displace=True)
    assert left(agreements).count(0) == 4 * steps
    terminate(site, ALICE, agreements.pop().key, None, clock.now)
    with pytest.raises(NoCapacity):
        book(once(1, 10, 11), by=BOB)
    restore_degraded(site, clock.now)
    assert left(agreements) == [None] * 3 + [0] * 6
    causes = {
        each.cause
        for agreement in agreements
        for each in read_any_agreement(site, agreement.key, clock.now).degradations
    }
    assert causes == {'The pool "compute" has maintenance.'}
    with site.reading() as records:
        assert records.degradations.unresolved() == []


@pytest.mark.parametrize("change", ["window", "apply"])
def test_a_booking_after_the_search_is_not_displaced_unasked(
    change, site, clock, book, free, monkeypatch
):
    load = Site.load_ledgers

    def load_ledgers(site, pools):
        monkeypatch.undo()
        book(once(8), agreement_id="late")
        load(site, pools)

    monkeypatch.setattr(Site, "load_ledgers", load_ledgers)
    changes = {
        "window": lambda: maintenance.plan(site, "compute", *WINDOW, clock.now, amount=5),
        "apply": lambda: apply_pools(site, [replace(COMPUTE, capacity=5), STORAGE], clock.now),
    }
    with pytest.raises(InvalidSite, match="late of alice"):
        changes[change]()
    assert free() == [10, 2, 10]


def test_an_agreement_that_ends_after_the_search_leaves_its_room(
    site, clock, book_in_order, left, after_the_search
):
    first, second, third = book_in_order([once(3)] * 3)
    after_the_search(lambda: terminate(site, ALICE, second.key, None, clock.now))
    _, effects = maintenance.plan(site, "compute", *WINDOW, clock.now, amount=6, displace=True)
    assert left([first, third]) == [None, 1]
    assert [each.agreement for each in effects] == [third.key]


def test_room_that_another_takes_after_the_search_is_not_given_back(
    site, clock, book_in_order, talks, left, after_the_search
):
    healthy, degraded = book_in_order([once(4), once(6)])
    window, _ = maintenance.plan(site, "compute", *WINDOW, clock.now, amount=5, displace=True)
    assert left([degraded]) == [1]

    def grow():
        change = talks(agreement=healthy.key)
        change.commit(change.ask(once(4), replace(once(3, 10, 12), name="more"))[0])

    after_the_search(grow)
    maintenance.cancel(site, window.key, clock.now)
    assert left([healthy, degraded]) == [None, 3]


@pytest.mark.parametrize("seed", range(3))
def test_each_keeps_what_the_older_ones_leave(seed, site, clock, book_in_order, left):
    draw = random.Random(seed)
    apply_pools(site, [replace(COMPUTE, capacity=60), STORAGE], clock.now)
    terms = [(draw.randint(1, 4), at := draw.randrange(6), at + 3) for _ in range(15)]
    agreements = book_in_order([once(*each) for each in terms])
    window = MONDAY, MONDAY + 9 * HOUR
    previewed = maintenance.plan(site, "compute", *window, clock.now, amount=50, dry_run=True)[1]
    done = maintenance.plan(site, "compute", *window, clock.now, amount=50, displace=True)[1]
    assert done == previewed
    room, expected = [10] * 9, []
    for amount, start, end in terms:
        short = [hour for hour in range(start, end) if room[hour] < amount]
        keeps = {}
        for hour in short:
            # One amount holds for a whole cut.
            cut = [h for h in short if all(x in short for x in range(min(h, hour), max(h, hour)))]
            keeps[hour] = min(room[h] for h in cut)
        expected.append(keeps)
        for hour in range(start, end):
            room[hour] -= keeps.get(hour, amount)
    for hour in range(9):
        assert left(agreements, hour) == [keeps.get(hour) for keeps in expected]


@pytest.mark.parametrize(("amount", "keeps"), [(2, None), (3, 0)])
def test_independent_parts_give_way_only_for_what_their_total_lacks(
    amount, keeps, site, clock, book_in_order, left
):
    # Four need 8, since three are high at once at only 0.37%. Three need 7: two are at 2.8%.
    pool = replace(COMPUTE, correlation=0, assurance=0.99)
    apply_pools(site, [pool, STORAGE], clock.now)
    agreements = book_in_order([once(Pmf(((1, 0.9), (3, 0.1))))] * 4)
    maintenance.plan(site, "compute", *WINDOW, clock.now, amount=amount, displace=True)
    assert left(agreements) == [None, None, None, keeps]


def test_every_effect_is_listed_though_all_plans_are_spoilt(
    site, clock, book_in_order, left, monkeypatch
):
    agreements = book_in_order([once(1)] * 10)
    verdicts = iter([True])
    monkeypatch.setattr(overload, "still_holds", lambda *_: next(verdicts, False))
    window, effects = maintenance.plan(site, "compute", *WINDOW, clock.now, amount=7, displace=True)
    assert sorted(each.agreement for each in effects) == sorted(a.key for a in agreements[3:])
    assert left(agreements) == [None] * 3 + [0] * 7
    with site.reading() as records:
        assert records.degradations.unresolved() == []
    assert [e.kind for e in maintenance.cancel(site, window.key, clock.now)] == ["restored"] * 7


@pytest.mark.parametrize("rival", ["booking", "window"])
def test_a_confirmation_is_checked_under_the_lock(rival, site, clock, book, monkeypatch):
    book(once(6 if rival == "booking" else 1))
    window = maintenance.new_window("compute", *WINDOW, clock.now, 5)
    digest = maintenance.preview(site, window, clock.now).digest(clock.now)
    load = Site.load_ledgers

    def load_ledgers(site, pools):
        monkeypatch.undo()
        if rival == "booking":
            book(once(2))
        else:
            maintenance.plan(site, "compute", *WINDOW, clock.now, amount=1)
        load(site, pools)

    monkeypatch.setattr(maintenance, "taking_turn", nullcontext)
    monkeypatch.setattr(Site, "load_ledgers", load_ledgers)
    with pytest.raises(maintenance.EffectsChanged):
        maintenance.confirm(site, window, digest, clock.now)
    assert window not in maintenance.list_windows(site, clock.now)


def test_a_preview_of_maintenance_from_now_holds_while_time_passes(site, clock, book):
    book(once(6))
    then, later = WINDOW[0], WINDOW[0] + HOUR / 60
    first, second = (maintenance.new_window("compute", t, WINDOW[1], t, 5) for t in (then, later))
    assert maintenance.confirm(
        site, second, maintenance.preview(site, first, then).digest(then), later
    )
