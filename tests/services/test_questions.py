"""Questions lock nothing, and a change that searched on an older version is checked."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from random import Random

import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.quantities import Range
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.services import ledger_cache, short_transactions
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import history
from quartermaster.services.capacity.pools import availability
from quartermaster.services.site import Site
from tests.support.bargaining import Talks
from tests.support.parts import ALICE, BOB, HOUR, MONDAY, once

pytestmark = pytest.mark.usefixtures("any_site")
NINE_TO_FIVE = MONDAY + 9 * HOUR, MONDAY + 17 * HOUR


@pytest.fixture
def other(site_url):
    """The same site, as another process has it."""
    with Site.open(site_url) as other:
        yield other


@pytest.fixture
def long_searches(monkeypatch):
    monkeypatch.setattr(short_transactions, "_BRIEF_STEPS", 0)


@pytest.fixture
def meanwhile(site, long_searches, monkeypatch):
    """A list of actions. Each runs between one search and its check."""
    actions, question = [], site.question

    @contextmanager
    def overtaken(now):
        with question(now) as work:
            yield work
        if actions:
            actions.pop(0)()

    monkeypatch.setattr(site, "question", overtaken)
    yield actions
    assert not actions


def amount(terms):
    return terms.parts[0].intervals[0].quantity.value


def seen_by(work):
    return [vacancy.free for vacancy in work.ledgers["compute"].vacancies(*NINE_TO_FIVE)]


def test_a_question_is_answered_while_a_change_holds_the_pool(site, book, clock):
    book(once(4))
    with site.transaction(clock.now) as work:
        work.lock(["compute"])
        work.book(BOB.name, {"uncommitted": [once(5)]}, None)
        assert [v.free for v in availability(site, "compute", *NINE_TO_FIVE, clock.now)] == [6]


def test_a_booking_commits_beside_a_question_which_keeps_its_version(site, book, clock, free):
    with site.question(clock.now) as work:
        work.read(["compute"])
        book(once(4))
        assert seen_by(work) == [10]
    assert free(9, 17) == [6]


def test_a_spare_ledger_goes_back_to_an_older_version_without_reloading(
    site, book, clock, free, monkeypatch
):
    first = book(once(4))
    assert free(9, 17) == [6]
    monkeypatch.delattr(ledger_cache, "ledger_from")
    with site.question(clock.now) as older:
        terminate(site, ALICE, first.key, None, clock.now)
        book(once(1))
        assert free(9, 17) == [9]
        older.read(["compute"])
        assert seen_by(older) == [6]
    assert free(9, 17) == [9]


def test_a_quote_locks_no_pool(talks, book, monkeypatch):
    book(once(6))
    monkeypatch.delattr("quartermaster.store.capacity.pools.PoolRepository.lock")
    assert 4 in [amount(each.offer) for each in talks().ask(once(6), stance=Stance.ADVISORY)]


def test_a_ledger_is_loaded_while_others_can_write(site, other, book, monkeypatch):
    book(once(1, pool="storage"), at=other)
    load, beside = ledger_cache.ledger_from, []

    def loading(records, pool):
        beside.append(book(once(1, pool="storage"), at=other))
        return load(records, pool)

    monkeypatch.setattr(ledger_cache, "ledger_from", loading)
    book(once(1))
    assert len(beside) == 1


def test_the_periodic_task_stores_the_snapshots_of_a_server(site, book, monkeypatch):
    monkeypatch.setattr(ledger_cache, "_SNAPSHOT_CHANGES", 2)
    site.has_snapshot_task = True
    for _ in range(3):
        book(once(1))
    with site.reading() as records:
        assert records.entries.snapshot("compute") is None
    site.save_snapshots()
    with site.reading() as records:
        assert records.entries.snapshot("compute")[0] == records.pools.version("compute")


def test_room_that_a_rival_took_after_the_search_is_not_sold_twice(book, other, meanwhile):
    meanwhile.append(lambda: book(once(6), by=BOB, at=other))
    with pytest.raises(NoCapacity):
        book(once(6))


def test_a_range_is_searched_again_after_each_rival_and_then_under_the_lock(book, other, meanwhile):
    meanwhile += [lambda: book(once(1), by=BOB, at=other)] * 3
    assert amount(book(once(Range(1, 10)))) == 7


def test_a_copy_that_was_booked_after_the_search_is_not_booked_twice(
    site, book, other, clock, meanwhile
):
    meanwhile.append(lambda: book(once(3), agreement_id="a", at=other))
    agreement = book(once(3), agreement_id="a")
    assert [each.key for each in history(site, clock.now)] == [agreement.key]


def test_a_counter_offer_that_no_longer_fits_is_not_held(talks, book, other, meanwhile):
    book(once(6), by=BOB, at=other)
    meanwhile.append(lambda: book(once(3), by=BOB, at=other))
    held = [each.offer for each in talks().ask(once(6)) if each.stance is Stance.ACCEPTABLE]
    assert held
    nine, five = NINE_TO_FIVE
    assert all(amount(o) <= 1 for o in held if o.parts[0].start < five and o.parts[0].end > nine)


def test_racing_searches_lose_double_and_overbook_nothing(site, other, clock, free, long_searches):
    def tenant(seed):
        random, booked = Random(seed), []
        at, by = (site, other)[seed % 2], (ALICE, BOB)[seed // 2]
        for nth in range(12):
            start = random.randrange(20)
            part = once(Range(1, random.randint(2, 5)), start, start + random.randint(1, 4))
            if nth % 3:
                # Two threads send each id, and the same terms with it.
                same = Random(nth).randrange(20)
                offer = Offer((once(Range(1, 4), same, same + 3),), agreement_id=f"id-{nth}")
                with suppress(NoCapacity):
                    booked.append(create_agreement(at, by, offer, clock.now))
            else:
                talks = Talks(at, clock, by)
                if (answer := talks.ask(part)[0]).stance is Stance.ACCEPTABLE:
                    booked.append(talks.commit(answer))
        return booked

    with ThreadPoolExecutor(4) as threads:
        told = {each.key: each for booked in threads.map(tenant, range(4)) for each in booked}
    assert sorted(each.key for each in history(site, clock.now)) == sorted(told)
    assert len({(each.tenant, each.agreement_id) for each in told.values()}) == len(told) > 10
    for hour in range(24):
        time = MONDAY + hour * HOUR
        used = sum(amount(a) for a in told.values() if a.parts[0].start <= time < a.parts[0].end)
        assert used <= 10
        assert free(hour, hour + 1) == [10 - used]
