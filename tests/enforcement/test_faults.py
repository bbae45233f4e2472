"""Whatever fails or dies, nothing is handed out twice, and the back end ends up right."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import pytest

from quartermaster.enforcement.reconciler import reconcile
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import QuartermasterError
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.overload import restore_degraded
from quartermaster.services.delivery.acquisition import acquire, release
from quartermaster.services.site import Site
from tests.support.enforcing import between, hour
from tests.support.parts import ALICE, BOB, HOUR, MINUTE, once

CAPACITY = 10


class Killed(BaseException):
    pass


@contextmanager
def dying(site, before_write):
    """Every step ends in a write, so this stands for a death at any point of a pass."""
    writes = count()

    def mortal(begin):
        def write(*arguments):
            if next(writes) == before_write:
                raise Killed
            return begin(*arguments)

        return write

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for name in ("writing", "transaction"):
            patch.setattr(site, name, mortal(getattr(site, name)))
        yield


def watch_capacity(yard, out_of_use=lambda: 0):
    """Collects each moment at which the back end was given more than was clean and free."""
    machines, excesses, last = yard.machines, [], {}

    def check(step, data):
        amount = data["amount"] if step == "provide" else 0
        taken = sum(machines.amounts().values()) + sum(machines.dirty.values())
        if amount > last.get(data["name"], 0) and taken > CAPACITY - out_of_use() + 1e-9:
            excesses.append((yard.now, data, taken))
        last[data["name"]] = amount

    machines.after_change = check
    return excesses


@pytest.mark.parametrize("clean_up_fails", [False, True])
def test_another_server_finishes_a_hand_over_that_died_at_any_step(
    yard, machines, site_url, clean_up_fails
):
    excesses = watch_capacity(yard)
    with Site.open(site_url) as other:
        for step in count():
            day = 24 * step
            yard.book(once(10, day + 9, day + 12))
            yard.book(once(10, day + 12, day + 15), by=BOB)
            yard.run(day + 9)
            machines.broken = {"clean_up": "500 Oops"} if clean_up_fails else {}
            survived = False
            with dying(yard.site, step):
                yard.run(day + 12)
                machines.broken = {}
                yard.run(day + 13)
                survived = True
            machines.broken, yard.now = {}, hour(day + 14)
            for _ in range(2):
                reconcile(other, "compute", yard.now)
                restore_degraded(other, yard.now)
            assert (machines.amounts(), machines.dirty) == ({"bob": 10}, {}), step
            assert maintenance.list_windows(other, yard.now) == []
            if survived:
                break
    assert step >= 8
    assert excesses == []


@pytest.mark.usefixtures("any_site")
def test_two_servers_that_reconcile_at_once_agree(yard, machines, site_url):
    excesses = watch_capacity(yard)
    for start in range(6):
        yard.book(once(10, start, start + 1), by=(ALICE, BOB)[start % 2])
    with Site.open(site_url) as other, ThreadPoolExecutor() as threads:
        for at in range(6):
            list(threads.map(reconcile, (yard.site, other), ["compute"] * 2, [hour(at)] * 2))
            assert yard.run(at) == {("alice", "bob")[at % 2]: 10}
    assert excesses == []


def random_part(dice, now):
    start = now + dice.choice([0.25, 0.5, 1])
    floor = dice.choice([0, 1, 2, 2.5, 4, 6])
    first = between(floor, floor + dice.randint(1, 6)) if dice.random() < 0.6 else Constant(floor)
    steps = (Interval(0 * HOUR, first), Interval(HOUR, Constant(dice.randint(0, 5))))
    return once(0, start, start + dice.choice([0.5, 1, 2, 3]), intervals=steps)


@pytest.mark.parametrize("seed", range(3))
def test_what_is_handed_out_never_passes_capacity(yard, machines, seed):
    dice, site, booked, planned = random.Random(seed), yard.site, [], []
    yard.enforce(clean_up_time=dice.choice([0, 15]) * MINUTE)
    excesses = watch_capacity(
        yard, lambda: sum(w.amount for w in planned if w.start <= yard.now < w.end)
    )
    now, fullest = 0, 0
    for _ in range(70):
        now += dice.choice([0, 0.25, 0.25, 0.5])
        yard.now, tenant = hour(now), dice.choice([ALICE, BOB])
        with suppress(QuartermasterError):
            booked.append((tenant, yard.book(random_part(dice, now), by=tenant)))
        for by, key in booked[-6:]:
            with suppress(QuartermasterError):
                if (chance := dice.random()) < 0.03:
                    terminate(site, by, key, None, yard.now)
                elif chance < 0.6:
                    change = dice.choice([acquire, acquire, release])
                    change(site, by, key, None, dice.randint(1, 3), yard.now)
        if dice.random() < 0.05:
            span = yard.now, yard.now + HOUR, yard.now
            planned.append(maintenance.plan(site, "compute", *span, amount=3, displace=True)[0])
        steps = ("report", "provide", "withdraw", "clean_up")
        machines.broken = {step: "500 Oops" for step in steps if dice.random() < 0.12}
        with dying(site, dice.randint(0, 30)):
            yard.run()
        fullest = max(fullest, sum(machines.amounts().values()))
    assert excesses == []
    assert 8 <= fullest <= CAPACITY

    machines.broken = {}
    assert (yard.run(now + 10), machines.dirty) == ({}, {})
    assert (yard.health().problem, maintenance.list_windows(site, yard.now)) == (None, [])
