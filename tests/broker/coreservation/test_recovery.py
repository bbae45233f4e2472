"""What the recovery task makes of a crash, and of a site that does not keep its word."""

from dataclasses import replace

import pytest

from quartermaster.broker.coreservation import steps
from quartermaster.broker.peers.status import unsettled
from quartermaster.broker.service import BrokerService
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.delivery.guarantees import Availability, Guarantee
from quartermaster.model.errors import Unavailable
from quartermaster.model.notifications import Event
from quartermaster.services.agreements import lifetime
from quartermaster.services.capacity import maintenance
from quartermaster.services.delivery.guarantees import judge
from tests.support.brokering import BOTH, COMPUTE, SECOND, STORAGE, rate
from tests.support.notices import HOOKS, drain, listen
from tests.support.parts import ALICE, HOUR, MINUTE, MONDAY, once

BROKER = Account("broker")


class Crash(BaseException):
    """Nothing in the product catches it, so nothing is cleaned up."""


@pytest.fixture
def trio(grid):
    north, south = grid.site(COMPUTE), grid.site(STORAGE)
    return grid.site().link({"north": north, "south": south}), north, south


def book(broker):
    service = BrokerService(broker.site, broker.grid.clock())
    return service.create_agreement(ALICE, Offer(BOTH, agreement_id="run"))


def crash(broker, step, done):
    real = getattr(steps, step)

    def crashing(*arguments):
        if done:
            real(*arguments)
        raise Crash

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
        patch.setattr(steps, step, crashing)
        book(broker)


def free(trio):
    return trio[1].free(), trio[2].free("storage")


@pytest.mark.parametrize(
    ("step", "done", "left"),
    [
        ("log_intent", True, (10, 100)),
        ("log_decision", False, (10, 100)),
        ("log_decision", True, (6, 60)),
        ("log_outcome", True, (6, 60)),
    ],
)
def test_after_a_crash_everything_is_booked_or_everything_released(trio, step, done, left):
    broker = trio[0]
    crash(broker, step, done)
    before = free(trio)
    assert unsettled(broker.site)

    broker.tend()
    assert free(trio) == before, "the request might still be at work"
    broker.tend(30 * SECOND)
    assert (free(trio), unsettled(broker.site)) == (left, [])
    broker.tend(HOUR)
    assert (free(trio), len(broker.live())) == (left, int(left == (6, 60)))
    book(broker)
    assert free(trio) == (6, 60)


@pytest.mark.parametrize("taken", [False, True])
def test_holds_that_ran_out_in_an_outage_are_taken_again_or_all_is_released(trio, taken):
    broker, _, south = trio
    crash(broker, "log_decision", True)
    broker.grid.clock.advance(HOUR)
    if taken:
        south.client().reserve([once(70, pool="storage")])

    broker.tend()
    broker.tend(20 * SECOND)

    agreement = broker.client().agreement("run").read()
    assert (agreement.state, free(trio)) == (
        ("Terminated", (10, 30)) if taken else ("Observed", (6, 60))
    )
    assert ('"south"' in (agreement.reason or ""), unsettled(broker.site)) == (taken, [])


def test_a_request_that_outlasts_its_lease_cannot_decide(trio, monkeypatch):
    broker, decide = trio[0], steps.log_decision

    def late(*arguments):
        broker.tend(30 * SECOND)
        monkeypatch.undo()
        return decide(*arguments)

    monkeypatch.setattr(steps, "log_decision", late)
    with pytest.raises(Unavailable, match="given up"):
        book(broker)
    assert (free(trio), broker.live()) == ((10, 100), [])


def test_a_hold_whose_reply_was_lost_is_found_and_released(trio):
    broker, north, _ = trio
    north.rewrite(b"CreateAgreementInput", b"<", b"?")
    with pytest.raises(Unavailable):
        book(broker)
    assert free(trio) == (6, 100)

    broker.tend()

    assert (free(trio), unsettled(broker.site)) == ((10, 100), [])


def test_a_commit_and_a_cancellation_reach_a_site_once_it_is_back(trio):
    broker, north, _ = trio
    north.fail(b"SetTerminationTime")
    key = book(broker).key
    assert [(sub.peer, sub.step) for sub in unsettled(broker.site)] == [("north", "committing")]
    north.meddle = None
    broker.tend(5 * SECOND)
    assert north.live()[0].termination_time == BOTH[0].end

    north.fail()
    lifetime.terminate(broker.site, ALICE, key, None, broker.grid.clock())
    broker.tend()
    assert (free(trio), len(unsettled(broker.site))) == ((6, 100), 1)
    north.meddle = None
    broker.tend(5 * SECOND)
    assert (free(trio), unsettled(broker.site)) == ((10, 100), [])


def ended(north):
    lifetime.terminate(north.site, BROKER, north.live()[0].key, None, north.grid.clock())


def lost(north):
    lifetime.destroy(north.site, BROKER, north.live()[0].key, north.grid.clock())


def degraded(north):
    span = MONDAY, MONDAY + 12 * HOUR
    maintenance.plan(north.site, "compute", *span, north.grid.clock(), amount=9, displace=True)


def watched(grid, **rates):
    peers = {name: grid.site(COMPUTE, tariff=rate(amount)) for name, amount in rates.items()}
    broker = grid.site(callback_urls=(HOOKS,)).link(peers)
    handle = broker.client().reserve([once(4)], rank='site != "north"')
    assert handle.read().sites == {"main": "north"}
    listen(broker.site, grid.clock())
    return broker, handle, peers


def events(broker):
    return [notice.event for notice in drain(broker.site, broker.grid.clock())]


@pytest.mark.parametrize("mishap", [ended, lost, degraded])
def test_what_a_site_does_not_keep_is_booked_elsewhere_at_no_higher_price(grid, mishap):
    broker, handle, peers = watched(grid, north=2, dear=3, west=1)
    mishap(peers["north"])

    broker.tend(20 * SECOND)

    agreement = handle.read()
    assert (agreement.sites, agreement.version, agreement.price.amount) == ({"main": "west"}, 2, 32)
    assert [len(peer.live()) for peer in peers.values()] == [0, 0, 1]
    assert (events(broker), unsettled(broker.site)) == ([Event.MOVED], [])


def test_a_silent_site_has_its_grace_and_is_released_when_it_is_back(grid):
    broker, handle, peers = watched(grid, north=2, west=2)
    peers["north"].fail()

    broker.tend(MINUTE)
    broker.tend(MINUTE)
    assert handle.read().sites == {"main": "north"}
    broker.tend(2 * MINUTE)
    assert handle.read().sites == {"main": "west"}

    peers["north"].meddle = None
    broker.tend(MINUTE)
    assert (peers["north"].live(), unsettled(broker.site)) == ([], [])


def test_with_no_other_place_the_tenant_sees_the_degradation_until_it_is_over(grid):
    broker, handle, peers = watched(grid, north=2, dear=3)
    north = peers["north"]
    degraded(north)
    for _ in range(2):
        broker.tend(20 * SECOND)
    (cut,) = handle.read().degradations[0].cuts
    assert (cut.left, events(broker)) == (1, [Event.DEGRADED])

    maintenance.cancel(
        north.site, maintenance.list_windows(north.site, grid.clock())[0].key, grid.clock()
    )
    broker.tend(20 * SECOND)
    assert (handle.read().degradations, events(broker)) == ((), [Event.RESTORED])

    ended(north)
    broker.tend(20 * SECOND)
    (degradation,) = handle.read().degradations
    assert (degradation.cause, degradation.cuts[0].left) == (
        'The site "north" has terminated it.',
        0,
    )


def test_a_part_with_a_fixed_resource_stays_where_it_is(grid):
    peers = {"north": grid.site(COMPUTE), "west": grid.site(COMPUTE)}
    broker = grid.site().link(peers)
    handle = broker.client().reserve(
        [replace(once(4), fixed=("resource",))], rank='site != "north"'
    )
    lost(peers["north"])

    broker.tend(20 * SECOND)

    assert (bool(handle.read().degradations), peers["west"].live()) == (True, [])


def test_the_broker_judges_a_guarantee_by_what_it_has_seen_of_the_site(grid):
    north = grid.site(COMPUTE)
    broker = grid.site().link({"north": north})
    handle = broker.client().reserve([once(4)], guarantees=[Guarantee("up", Availability(0.9))])
    degraded(north)
    broker.tend(20 * SECOND)

    grid.clock.now = MONDAY + 16 * HOUR
    handle.terminate()
    grid.clock.advance(30 * MINUTE)
    judge(broker.site, grid.clock())

    (verdict,) = handle.verdicts()
    assert (verdict.state, verdict.measured) == ("Violated", pytest.approx(4 / 7))
    assert b"GuaranteeTerm" not in b"".join(north.heard).replace(b"GuaranteeTermState", b"")
