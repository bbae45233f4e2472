"""Random histories: holds are kept, and the ledger is always what the agreements say."""

from collections import Counter
from contextlib import ExitStack, suppress
from random import Random

import pytest

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.pools import Pool
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import history, read_any_agreement
from quartermaster.services.capacity.pools import apply_pools, availability
from quartermaster.services.site import Site
from tests.reference import planner as reference
from tests.support.bargaining import Talks
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, daily, once

HORIZON = MONDAY + 400 * DAY


def draw_part(random):
    peak, start = random.randint(2, 8), random.randint(0, 16)
    amount = random.choice([peak, peak, Pmf(((1, 0.92), (peak, 0.08)))])
    shape = random.choice([once, once, lambda *terms, **more: daily(*terms, days=3, **more)])
    return shape(amount, start, start + random.randint(1, 7), group=random.choice([None, "web"]))


class History:
    def __init__(self, site, reopen, clock, random):
        self.site, self.reopen, self.clock, self.random = site, reopen, clock, random
        self.pool = Pool("compute", 10, "nodes", 0.99, correlation=random.choice([0, 1]))
        apply_pools(site, [self.pool], clock.now)
        self.held, self.commits = [], Counter()

    def book(self):
        offer, tenant = Offer((draw_part(self.random),)), self.random.choice([ALICE, BOB])
        with suppress(NoCapacity):
            create_agreement(self.site, tenant, offer, self.clock.now)

    def hold(self):
        self._ask(Talks(self.site, self.clock, self.random.choice([ALICE, BOB])))

    def change(self):
        for agreement in self._one_live():
            self._ask(Talks(self.site, self.clock, Account(agreement.tenant), agreement.key))

    def commit(self):
        if self.held:
            talks, answers = self.held.pop(self.random.randrange(len(self.held)))
            talks.site, answer = self.site, self.random.choice(answers)
            assert talks.commit(answer).parts == answer.offer.parts
            self.commits["counter-offer" if answer.changes else "as asked"] += 1
            self._forget_changes_to(talks.agreement)
            booked = self._booked()
            for nth, booking in enumerate(booked):
                assert reference.fits(self.pool, booked[:nth], booking, HORIZON)

    def end(self):
        for agreement in self._one_live():
            terminate(self.site, Account(agreement.tenant), agreement.key, None, self.clock.now)
            self._forget_changes_to(agreement.key)

    def wait(self, minutes=1):
        self.clock.now += minutes * MINUTE
        self.held = [pair for pair in self.held if pair[1][0].expires_at > self.clock.now]

    def restart(self):
        self.site = self.reopen()

    def vacancies(self, site):
        return availability(site, "compute", MONDAY, MONDAY + 5 * DAY, self.clock.now)

    def check_against_the_reference(self):
        booked = self._booked()
        for vacancy in self.vacancies(self.site):
            hours = range((vacancy.end - vacancy.start) // HOUR or 1)
            for time in (vacancy.start + hour * HOUR for hour in hours):
                assert vacancy.free == reference.room_at(self.pool, booked, time), time

    def _ask(self, talks):
        answers = [a for a in talks.ask(draw_part(self.random)) if a.stance is Stance.ACCEPTABLE]
        if answers:
            self.held.append((talks, answers))

    def _forget_changes_to(self, key):
        self.held = [pair for pair in self.held if key is None or pair[0].agreement != key]

    def _live(self):
        now = self.clock.now
        live = [read_any_agreement(self.site, s.key, now) for s in history(self.site, now)]
        # Keys are random, so they must not decide the order.
        live.sort(key=lambda agreement: (agreement.tenant, repr(agreement.parts)))
        return [agreement for agreement in live if agreement.state.holds_capacity]

    def _one_live(self):
        live = self._live()
        return self.random.sample(live, min(1, len(live)))

    def _booked(self):
        return [reference.Booking(part, a.tenant) for a in self._live() for part in a.parts]


@pytest.mark.parametrize("seed", range(6))
def test_holds_can_be_committed_and_the_ledger_equals_a_rebuilt_one(site, site_url, clock, seed):
    random = Random(seed)
    with ExitStack() as stack:
        past = History(site, lambda: stack.enter_context(Site.open(site_url)), clock, random)
        steps = [past.book, past.hold, past.change, past.commit, past.end, past.wait, past.restart]
        for nth, step in enumerate(random.choices(steps, [3, 4, 3, 4, 1, 3, 0.5], k=60)):
            step()
            if nth % 10 == 9:
                assert past.vacancies(past.site) == past.vacancies(past.reopen())
        past.wait(minutes=5)
        assert past.vacancies(site) == past.vacancies(past.reopen())
        past.check_against_the_reference()
    assert past.commits["counter-offer"]
