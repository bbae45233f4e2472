import random
import threading
from dataclasses import replace

import pytest
from sqlalchemy import Engine, event

from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidRequest, InvalidSite, OfferExpired
from quartermaster.model.pools import Dimension
from quartermaster.model.settings import Settings
from quartermaster.model.time.occurrences import occurrences
from quartermaster.services.agreements.lifetime import set_termination_time, terminate
from quartermaster.services.agreements.queries import (
    history,
    read_agreement,
    read_any_agreement,
    read_versions,
)
from quartermaster.services.capacity import degradation as effects
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.overload import restore_degraded
from quartermaster.services.capacity.pools import apply_pools, list_pools
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, daily, once
from tests.support.settings import apply_settings

COMPUTE, STORAGE = POOLS
SPARE = replace(COMPUTE, name="spare")


@pytest.fixture
def resize(site, clock):
    def resize(capacity, *others, **options):
        pools = [replace(COMPUTE, capacity=capacity), STORAGE, *others]
        changes = apply_pools(site, pools, clock.now, **{"displace": True, **options})
        return [effect for change in changes for effect in change.effects]

    return resize


@pytest.fixture
def close(site, clock):
    def close(start, end, **options):
        span = MONDAY + start * HOUR, end and MONDAY + end * HOUR
        return maintenance.plan(site, "compute", *span, clock.now, **{"displace": True, **options})

    return close


@pytest.fixture
def cuts(site, clock):
    """Hours counted from MONDAY, and what is left."""

    def cuts(agreement):
        return [
            ((cut.start - MONDAY) / HOUR, cut.end and (cut.end - MONDAY) / HOUR, cut.left)
            for degradation in read_any_agreement(site, agreement.key, clock.now).degradations
            for cut in degradation.cuts
        ]

    return cuts


@pytest.fixture
def commits():
    """Grows by one with each transaction that is committed to a database."""
    committed = []

    def note(connection):
        committed.append(connection)

    event.listen(Engine, "commit", note)
    yield committed
    event.remove(Engine, "commit", note)


def prefer(site, **priorities):
    apply_settings(site, Settings(priorities=priorities))


def test_maintenance_is_not_sold(close, book, free):
    close(10, 12, amount=4)
    close(20, 21)
    assert free() == [10, 6, 10, 0, 10]
    with pytest.raises(NoCapacity):
        book(once(7))


def test_a_preview_names_who_is_touched_and_changes_nothing(close, book, cuts, free):
    agreement = book(once(8), agreement_id="job")
    _, (effect,) = close(10, 12, amount=4, dry_run=True, displace=False)
    assert (effect.kind, effect.agreement_id, effect.tenant) == ("degraded", "job", "alice")
    assert (cuts(agreement), free()) == ([], [10, 2, 10])


def test_a_preview_shows_only_the_cuts_that_its_change_makes(close, resize, book, cuts):
    series = book(daily(8, days=3))
    book(once(9, 100, 110), by=BOB)
    close(9, 17, amount=9)
    close(100, 110, amount=10)

    def previewed(effects):
        (effect,) = effects
        assert (effect.kind, effect.agreement) == ("degraded", series.key)
        return effect.degradation.cuts

    second_day = Cut(MONDAY + 33 * HOUR, MONDAY + 41 * HOUR, 5)
    assert previewed(close(33, 41, amount=5, dry_run=True)[1]) == (second_day,)
    close(33, 41, amount=5)
    assert cuts(series) == [(9, 17, 1), (33, 41, 5)]
    close(9, 17, amount=1)
    assert previewed(resize(9, dry_run=True)) == (replace(second_day, left=4),)


def test_a_cut_that_grows_is_shown_by_what_is_added(close, book, cuts):
    agreement = book(once(8))
    close(9, 12)
    _, (effect,) = close(11, 14)
    assert effect.degradation.cuts == (Cut(MONDAY + 12 * HOUR, MONDAY + 14 * HOUR, 0),)
    assert cuts(agreement) == [(9, 14, 0)]


def test_a_part_that_gets_some_back_is_eased(close, resize, book, cuts, site, clock):
    agreement = book(once(8))
    window, _ = close(9, 10, amount=5)
    close(12, 13, amount=5)
    (effect,) = maintenance.cancel(site, window.key, clock.now)
    assert (effect.kind, effect.degradation.cuts) == ("eased", ())
    (effect,) = resize(11)
    assert (effect.kind, [cut.left for cut in effect.degradation.cuts]) == ("eased", [6])
    assert cuts(agreement) == [(12, 13, 6)]


def test_a_window_that_takes_nothing_is_not_blamed_for_what_was_due(
    close, resize, book, site, clock
):
    prefer(site, alice=1)
    first, _ = book(once(5)), book(once(5), by=BOB)
    resize(6)
    terminate(site, ALICE, first.key, None, clock.now)
    assert close(50, 60, displace=False)[1] == []


@pytest.mark.usefixtures("any_site")
def test_what_is_degraded_is_replanned_only_when_it_could_gain(resize, book, cuts, site, commits):
    prefer(site, alice=1)
    book(once(5, 9, 12))
    second = book(once(5), by=BOB)
    resize(6)

    def commits_at(*hours):
        commits.clear()
        for hour in hours:
            restore_degraded(site, MONDAY + hour * HOUR)
        return len(commits)

    assert commits_at(0, 1, 8.9) == 1
    book(once(1, 50, 60))
    assert commits_at(8.9) == 0
    prefer(site, alice=2)
    assert commits_at(8.9) == 1
    assert commits_at(9, 9.01, 9.02) == 2
    assert cuts(second) == [(9, 12, 1)]


def test_an_agreement_that_runs_out_restores_another(resize, book, cuts, site, clock):
    prefer(site, alice=1)
    first, second = book(once(5)), book(once(5), by=BOB)
    set_termination_time(site, ALICE, first.key, MONDAY, clock.now)
    resize(6)
    restore_degraded(site, clock.now)
    assert cuts(second) == [(9, 17, 1)]
    restore_degraded(site, MONDAY)
    assert cuts(second) == []


def test_a_degraded_part_moves_once_another_pool_grows(resize, book, site, clock):
    agreement = book(once(8))
    resize(4, replace(SPARE, capacity=4))
    restore_degraded(site, clock.now)
    resize(4, SPARE)
    restore_degraded(site, clock.now)
    assert read_any_agreement(site, agreement.key, clock.now).pools == ("spare",)


def test_nobody_is_displaced_unless_the_operator_says_so(close, resize, book, site, clock):
    book(once(8), agreement_id="job")
    with pytest.raises(InvalidSite, match=r"job of alice.*--displace"):
        close(10, 12, displace=False)
    with pytest.raises(InvalidSite, match=r"short by 1 node.*job of alice"):
        resize(7, displace=False)
    assert (maintenance.list_windows(site, clock.now), list_pools(site)) == ([], list(POOLS))


def test_a_series_loses_only_what_the_window_takes(close, book, cuts, site, clock):
    series = book(daily(8))
    window, _ = close(24 + 12, 24 + 20, amount=5)
    assert cuts(series) == [(36, 41, 5)]
    assert [summary.degraded for summary in history(site, clock.now)] == [True]
    assert [effect.kind for effect in maintenance.cancel(site, window.key, clock.now)] == [
        "restored"
    ]
    assert cuts(series) == []


def test_a_series_is_offered_to_skip_a_window_and_not_to_start_after_it(close, book, talks):
    series = book(daily(8))
    _, (effect,) = close(24 * 900 + 12, 24 * 900 + 14)
    best, *others = effect.degradation.alternatives
    assert best.description == "As it is, but with nothing from 2029-07-20 12:00 UTC to 14:00 UTC."
    assert not any("later" in other.description for other in others)
    change = talks(agreement=series.key)
    assert change.commit(change.ask(best.part)[0]).parts == (best.part,)


def test_a_cut_that_has_passed_is_only_history(close, book, cuts, site, clock):
    series = book(daily(8))
    close(10, 12)
    clock.now = MONDAY + DAY
    assert cuts(series) == []
    restore_degraded(site, clock.now)
    assert [summary.degraded for summary in history(site, clock.now)] == [False]
    with site.reading() as records:
        assert records.degradations.shortened(series.key, MONDAY, MONDAY + 9 * DAY) == [
            ("main", Cut(MONDAY + 10 * HOUR, MONDAY + 12 * HOUR, 0))
        ]


def test_the_lower_priority_gives_way_and_among_equals_the_newer(resize, book, cuts, site, clock):
    prefer(site, bob=1)
    old = book(once(3))
    clock.advance(MINUTE)
    new, newest = book(once(3)), book(once(4), by=BOB)
    resize(8)
    assert [cuts(each) for each in (old, new, newest)] == [[], [(9, 17, 1)], []]
    resize(5)
    assert [cuts(each) for each in (old, new, newest)] == [[(9, 17, 1)], [(9, 17, 0)], []]
    assert [(effect.kind, effect.agreement) for effect in resize(7)] == [("restored", old.key)]


def test_a_degraded_agreement_keeps_its_claim_against_new_bookings(resize, book, cuts):
    agreement = book(once(10))
    resize(6)
    with pytest.raises(NoCapacity):
        book(once(1), by=BOB)
    resize(10)
    assert cuts(agreement) == []


def test_a_counter_offer_can_be_booked_beside_others_that_are_degraded(
    resize, book, talks, cuts, site, clock
):
    prefer(site, alice=1)
    first, second = book(once(7)), book(once(3), by=BOB)
    (effect, _) = resize(6)
    assert once(6) in [each.part for each in effect.degradation.alternatives]
    change = talks(agreement=first.key)
    assert change.commit(change.ask(once(6))[0]).degradations == ()
    restore_degraded(site, clock.now)
    assert (cuts(first), cuts(second)) == ([], [(9, 17, 0)])


def test_a_healthy_agreement_can_still_be_extended(resize, book, talks, site):
    prefer(site, alice=1)
    healthy, _ = book(once(4)), book(once(6), by=BOB)
    resize(6)
    change = talks(agreement=healthy.key)
    assert change.commit(change.ask(once(4, 9, 18))[0]).end == MONDAY + 18 * HOUR


def test_capacity_that_another_tenant_frees_restores(resize, book, cuts, site, clock):
    prefer(site, alice=1)
    first, second = book(once(5)), book(once(5), by=BOB)
    resize(6)
    restore_degraded(site, clock.now)
    assert cuts(second) == [(9, 17, 1)]
    terminate(site, ALICE, first.key, None, clock.now)
    restore_degraded(site, clock.now)
    assert cuts(second) == []


def test_a_part_moves_to_a_matching_pool_as_a_new_version(resize, book, free, site, clock):
    agreement = book(once(8))
    (effect,) = resize(4, SPARE)
    moved = read_agreement(site, ALICE, agreement.key, clock.now)
    assert (effect.kind, effect.pool, moved.degradations) == ("moved", "spare", ())
    assert [v.parts[0].pool for v in read_versions(site, moved)] == ["compute", "spare"]
    assert free() == [4]
    with pytest.raises(NoCapacity):
        book(once(3, pool="spare"))


def test_a_degraded_part_moves_once_another_pool_has_room(resize, book, site, clock):
    resize(10, SPARE)
    blocker, agreement = book(once(10, pool="spare"), by=BOB), book(once(8))
    resize(4, SPARE)
    terminate(site, BOB, blocker.key, None, clock.now)
    restore_degraded(site, clock.now)
    moved = read_any_agreement(site, agreement.key, clock.now)
    assert (moved.pools, moved.degradations) == (("spare",), ())


@pytest.mark.parametrize(
    ("terms", "spare", "hour"),
    [
        ({"fixed": ("resource",)}, SPARE, 0),
        ({}, replace(SPARE, assurance=0.9), 0),
        ({}, replace(SPARE, kind="gpu"), 0),
        ({}, replace(SPARE, approval=True), 0),
        ({}, SPARE, 10),
    ],
    ids=["fixed", "less assured", "other kind", "needs approval", "in use"],
)
def test_a_part_stays_where_its_terms_do_not_allow_a_move(resize, book, clock, terms, spare, hour):
    book(once(8, **terms))
    clock.now = MONDAY + hour * HOUR
    assert [effect.kind for effect in resize(4, spare)] == ["degraded"]


def test_a_hold_gives_way_before_any_agreement(resize, book, talks, cuts):
    negotiation = talks()
    (held,) = negotiation.ask(once(5))
    agreement = book(once(5), by=BOB)
    assert [effect.kind for effect in resize(6)] == ["released"]
    assert cuts(agreement) == []
    with pytest.raises(OfferExpired):
        negotiation.commit(held)


def test_a_window_over_the_whole_pool_follows_its_size(close, resize, free):
    close(10, 12)
    close(11, 13, amount=8)
    resize(20)
    assert free() == [20, 0, 12, 20]
    resize(4)
    assert free() == [4, 0, 4]


def test_windows_that_overlap_hide_no_other_overload(close, resize, book, cuts):
    close(1, 2)
    close(1, 2)
    agreement = book(once(10))
    resize(9)
    assert cuts(agreement) == [(9, 17, 9)]


def test_maintenance_takes_its_share_of_each_dimension(close, book, site, clock):
    pool = replace(COMPUTE, dimensions={"memory": Dimension(100, "GiB")})
    apply_pools(site, [pool], clock.now)
    close(0, 24, amount=5)
    with pytest.raises(NoCapacity, match="memory"):
        book(once(1, each={"memory": Constant(51)}))
    book(once(1, each={"memory": Constant(50)}))


@pytest.mark.parametrize(
    ("span", "options", "message"),
    [((2, 1), {}, "after its start"), ((1, 2), {"amount": float("nan")}, "above 0")],
)
def test_a_window_that_makes_no_sense_is_refused(close, span, options, message):
    with pytest.raises(InvalidRequest, match=message):
        close(*span, **options)


def test_a_higher_priority_displaces_only_what_was_sold_as_preemptible(book, cuts, site, clock):
    prefer(site, bob=1)
    firm, cheap = book(once(4)), book(daily(6), preemptible=True)
    with pytest.raises(NoCapacity):
        book(once(7), by=BOB)
    with pytest.raises(NoCapacity):
        book(once(1))
    urgent = book(once(5, 10, 12), by=BOB)
    assert [cuts(each) for each in (firm, cheap, urgent)] == [[], [(10, 12, 1)], []]
    terminate(site, BOB, urgent.key, None, clock.now)
    restore_degraded(site, clock.now)
    assert cuts(cheap) == []


def test_field_case_15_a_long_series_is_degraded_and_restored(
    resize, book, cuts, free, site, clock, monkeypatch, request
):
    levels = (Interval(0 * MINUTE, Constant(8)), Interval(30 * MINUTE, Constant(0)))
    series = book(once(0, 0, 2000, recurrence="HOURLY", intervals=levels))
    assert len(list(occurrences(series.parts[0]))) == 2000
    served = []

    def other_requests():
        served.append(read_agreement(site, ALICE, series.key, clock.now).state)
        # SQLite has one writer.
        if "postgres" in request.node.name:
            served.append(book(once(1, pool="storage"), by=BOB).state)

    def in_the_middle(*_):
        other = threading.Thread(target=other_requests)
        other.start()
        other.join(20)
        assert not other.is_alive()

    with monkeypatch.context() as patch:
        patch.setattr(effects, "notify", in_the_middle)
        resize(4)
    assert set(served) == {"Observed"}
    assert cuts(series) == [(0, 2000, 4)]
    book(once(4, 0.5, 1), by=BOB)
    assert [effect.kind for effect in resize(10)] == ["restored"]
    assert (cuts(series), free(0, 1.5)) == ([], [2, 6, 2])


@pytest.mark.parametrize("seed", range(6))
def test_what_stays_assured_always_fits(seed, resize, close, book, site, clock):
    draw = random.Random(seed)
    prefer(site, bob=1)
    capacity, windows, booked = 10, [], []
    for _ in range(25):
        start, move = draw.randrange(60), draw.random()
        if move < 0.7:
            part = draw.choice(
                [
                    once(draw.randint(1, 6), start, start + draw.randint(1, 20)),
                    daily(draw.randint(1, 4), start % 12, 12 + start % 11, days=3),
                ]
            )
            try:
                by, preemptible = draw.choice([ALICE, BOB]), draw.random() < 0.3
                booked.append(book(part, by=by, preemptible=preemptible))
            except NoCapacity:
                continue
        elif move < 0.85:
            windows.append(close(start, start + 9, amount=draw.randint(1, 5))[0])
        else:
            resize(capacity := draw.randint(3, 12))
        if booked and draw.random() < 0.15:
            gone = booked.pop(draw.randrange(len(booked)))
            terminate(site, ALICE if gone.tenant == "alice" else BOB, gone.key, None, clock.now)
            restore_degraded(site, clock.now)
        agreements = [read_any_agreement(site, each.key, clock.now) for each in booked]
        for time in (MONDAY + hour * HOUR for hour in range(80)):
            closed = sum(w.amount for w in windows if w.start <= time < w.end)
            assert sum(_assured(each, time) for each in agreements) <= max(capacity - closed, 0)
    for window in windows:
        maintenance.cancel(site, window.key, clock.now)
    resize(200)
    assert not any(summary.degraded for summary in history(site, clock.now))


def _assured(agreement, time):
    occurrence = next(occurrences(agreement.parts[0], time), None)
    level = occurrence.quantity.value if occurrence and occurrence.start <= time else 0
    caps = (degradation.left_at(time) for degradation in agreement.degradations)
    return min([level, *(cap for cap in caps if cap is not None)])


def test_uncertain_demand_is_capped_where_its_tail_no_longer_fits(resize, book, cuts):
    agreement = book(once(Pmf(((2, 0.9), (9, 0.1)))))
    resize(6)
    assert cuts(agreement) == [(9, 17, 6)]
