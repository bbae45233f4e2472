import random
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from benchmarks.mix import reservation
from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.model.agreements.parts import Interval, Recurrence
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import LimitReached, QuartermasterError
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import PolicyRefused, Quota, Sharing
from quartermaster.model.time.instants import to_instant
from quartermaster.policy import rules, use
from quartermaster.policy.running_sums import RunningSum, running_sum
from quartermaster.services.agreements.admission import new_agreement
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import set_termination_time, terminate
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
from tests.support.bargaining import Talks
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, daily, once
from tests.support.settings import apply_settings

POOL, WINDOW, TEAM = replace(POOLS[0], capacity=10_000), 7 * DAY, ["alice", "bob"]


def impose(site, **limits):
    quota = Quota(tenant="team", pool="compute", **limits)
    sharing = Sharing(quotas=(quota,), members=dict.fromkeys(TEAM, "team"))
    apply_settings(site, Settings(sharing=sharing))


def added_up_anew(records, pool, tenants, window, now, slot=None):
    return RunningSum(), list(records.consumption.taken(pool.name, tenants, now - window, now))


@pytest.mark.parametrize(("dialect", "seed"), [("sqlite", 0), ("postgres", 1)])
def test_running_sums_decide_as_adding_up_everything_does(site, clock, seed, monkeypatch):
    draw, booked, outcomes = random.Random(seed), [], set()
    apply_pools(site, [POOL], clock.now)
    impose(site, peak=45, unit_hours=1500, window=WINDOW)

    def part():
        return replace(reservation(draw, 20), pool="compute")

    def compare(records):
        slot = draw.choice([None, *(key for _, key in booked[-1:])])
        asked = [part()]

        def answer():
            checks = rules.Rules(records, "alice", {"compute": POOL}, clock.now, slot)
            refusal = checks.refusal(asked, True)
            return refusal and (str(refusal), vars(refusal))

        found = answer()
        with monkeypatch.context() as plain:
            plain.setattr(rules, "_taken", added_up_anew)
            plain.setattr(rules, "is_clearly_within", lambda *_: False)
            assert found == answer()
        outcomes.add(bool(found))

    def book():
        by, life = draw.choice([ALICE, BOB]), draw.choice([None, 3 * DAY])
        offer = Offer((part(),), initial_termination=life)
        booked.append((by, create_agreement(site, by, offer, clock.now).key))

    def end():
        terminate(site, *draw.choice(booked), None, clock.now)

    def renew():
        set_termination_time(site, *draw.choice(booked), draw.randint(1, 9) * DAY, clock.now)

    def change():
        by, key = draw.choice(booked)
        talks = Talks(site, clock, by=by, agreement=key)
        answer = talks.ask(part())[0]
        if not answer.refusal and draw.random() < 0.7:
            talks.commit(answer)

    def roll_back():
        with site.transaction(clock.now) as work:
            offer = Offer((part(),))
            agreement = new_agreement(ALICE, offer, offer, State.OBSERVED, clock.now)
            work.records.agreements.add(agreement, offer, None)
            compare(work.records)

    def wait():
        clock.advance(draw.randint(1, 50) * HOUR)

    for _ in range(60):
        step = draw.choice([book, book, book, end, renew, change, roll_back, wait])
        with suppress(QuartermasterError):
            (step if booked else book)()
        with site.reading() as records:
            compare(records)
            now = clock.now
            span = to_instant(now - WINDOW), to_instant(now + 300 * DAY)
            summed = running_sum(records, POOL, TEAM, WINDOW, now, ()).use(POOL, *span)
            taken = records.consumption.taken("compute", TEAM, now - WINDOW, now)
            plain = use.use_in((t for t in taken if "/" not in t.owner), POOL, *span)
        assert np.array_equal(summed.instants, plain.instants)
        assert np.allclose([summed.levels, summed.peaks], [plain.levels, plain.peaks], 1e-12, 1e-9)
    assert outcomes == {True, False}


def test_a_huge_agreement_that_has_gone_leaves_no_rounding_error(site, clock):
    apply_pools(site, [replace(POOL, capacity=1e12)], clock.now)
    impose(site, peak=1e12)
    create_agreement(site, ALICE, Offer((once(0.1),)), clock.now)
    huge = create_agreement(site, ALICE, Offer((once(1e11),)), clock.now)
    create_agreement(site, ALICE, Offer((once(0.1),)), clock.now)
    terminate(site, ALICE, huge.key, None, clock.now)
    impose(site, peak=0.3)
    create_agreement(site, ALICE, Offer((once(0.1),)), clock.now)
    with pytest.raises(PolicyRefused):
        create_agreement(site, ALICE, Offer((once(1e-6),)), clock.now)


def every(days, amount, start):
    """An hour of this amount, again and again without end."""
    levels = (timedelta(0), amount), (HOUR, 0), (days * DAY, 0)
    intervals = tuple(Interval(offset, Constant(level)) for offset, level in levels)
    return replace(daily(1), start=start, recurrence=Recurrence.PERIODIC, intervals=intervals)


@pytest.mark.parametrize(
    ("peak", "steps", "error"),
    [(5, use.STEPS, PolicyRefused), (5, 5000, LimitReached), (7, 5000, None)],
)
def test_series_that_meet_only_after_many_changes_do_not_pass_unchecked(
    site, clock, monkeypatch, peak, steps, error
):
    monkeypatch.setattr(rules, "_FAR_STEPS", 100)
    monkeypatch.setattr(use, "STEPS", steps)
    impose(site, peak=peak)
    create_agreement(site, ALICE, Offer((daily(1),)), clock.now)
    create_agreement(site, ALICE, Offer((every(100, 3, MONDAY),)), clock.now)
    # They first meet after 5,100 days.
    late = Offer((every(101, 3, MONDAY + 50 * DAY),))
    if error:
        with pytest.raises(error):
            create_agreement(site, ALICE, late, clock.now)
    else:
        assert create_agreement(site, ALICE, late, clock.now).state is State.OBSERVED
