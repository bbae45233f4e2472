import time
from contextlib import contextmanager
from datetime import timedelta
from queue import Queue
from threading import Event

import pytest

from quartermaster.model.errors import Unavailable
from quartermaster.server.monitoring.metrics import Metrics
from quartermaster.server.tasks import periodic
from quartermaster.server.tasks.periodic import PeriodicTask, TaskRunner, site_tasks
from tests.support.enforcing import enforced
from tests.support.monitoring import SCRAPER, add_scraper, scrape
from tests.support.processes import eventually


@pytest.fixture
def running(site, clock, monkeypatch):
    monkeypatch.setattr(periodic, "_ROSTER_SECONDS", 0.01)

    @contextmanager
    def run(roster):
        stop, metrics = Event(), Metrics()
        thread = TaskRunner(site, clock, metrics).start(lambda _: roster(), stop)
        try:
            yield metrics
        finally:
            stop.set()
            thread.join(60)
        assert not thread.is_alive()

    return run


def value_of(metrics, name):
    samples = (sample for family in metrics.collect() for sample in family.samples)
    return next((s.value for s in samples if s.name == f"quartermaster_duty_{name}"), None)


def is_free(site, task):
    with site.leading(task) as leads:
        return leads()


@pytest.mark.parametrize("error", [Unavailable("Down."), ZeroDivisionError()])
def test_a_task_goes_on_after_a_failed_pass(running, clock, caplog, error):
    errors = [error, error]

    def flaky(_site, _now):
        if errors:
            raise errors.pop()

    with running(lambda: [PeriodicTask("flaky", flaky, 0.01)]) as metrics:
        success = eventually(lambda: value_of(metrics, "last_success_timestamp_seconds"))
    assert (success, value_of(metrics, "failures_total")) == (clock.now.timestamp(), 2)
    assert [bool(r.exc_info) for r in caplog.records] == [not isinstance(error, Unavailable)] * 2


def test_duties_go_on_while_the_roster_cannot_be_read(running):
    passes, rosters = [], [[PeriodicTask("steady", lambda *_: passes.append(1), 0.01)]]

    def roster():
        if not rosters:
            raise Unavailable("Down.")
        return rosters.pop()

    with running(roster) as metrics:
        eventually(lambda: value_of(metrics, "failures_total"))
        before = len(passes)
        assert eventually(lambda: len(passes) > before + 1)


def test_a_task_waits_for_its_holder_and_is_given_up_at_the_end(any_site, running):
    held, beats = Queue(), Queue()
    tasks = [
        PeriodicTask("held", lambda *_: held.put(1), 0.01),
        PeriodicTask("b", lambda *_: beats.put(1), 0.01),
    ]
    other = any_site.leading("held")
    assert other.__enter__()()
    with running(lambda: tasks):
        for _ in range(5):
            beats.get(timeout=60)
        assert held.empty()
        other.__exit__(None, None, None)
        held.get(timeout=60)
        assert not is_free(any_site, "held")
    assert is_free(any_site, "held")


def test_a_task_for_every_process_waits_for_no_holder(site, running):
    passes = Queue()
    task = PeriodicTask("own", lambda *_: passes.put(1), 0.01, in_every_process=True)
    with site.leading("own") as leads:
        assert leads()
        with running(lambda: [task]):
            assert passes.get(timeout=60)


def test_a_stuck_pool_delays_no_other_and_a_removed_one_is_given_up(site, running):
    release, passes = Event(), Queue()
    tasks = [
        PeriodicTask("reconcile", lambda *_: release.wait(60), 0.01, "stuck"),
        PeriodicTask("reconcile", lambda *_: passes.put(1), 0.01, "quick"),
    ]
    with running(lambda: [*tasks]):
        for _ in range(3):
            passes.get(timeout=60)
        assert not is_free(site, "reconcile/quick")
        tasks.pop()
        assert eventually(lambda: is_free(site, "reconcile/quick"))
        release.set()


def test_an_enforced_pool_is_reconciled_and_its_health_shown(
    site, running, server, clock, tmp_path
):
    add_scraper(site)
    assert not any(task.pool for task in site_tasks(site))
    with enforced(site, tmp_path) as yard:
        clock.now = yard.now + timedelta(hours=1)
        assert scrape(server, SCRAPER)["enforcement_problem", "compute"] == 1
        clock.advance(timedelta(seconds=5))
        with running(lambda: site_tasks(site)):
            eventually(lambda: yard.health().checked_at == clock.now)
    found = scrape(server, SCRAPER)
    assert found["enforcement_problem", "compute"] == 0
    assert found["enforcement_checked_timestamp_seconds", "compute"] == clock.now.timestamp()


def test_a_task_rests_as_long_as_its_pass_took_and_ends_only_between_passes(running):
    starts, ends = [], []

    def slow(_site, _now):
        starts.append(time.monotonic())
        time.sleep(0.2)
        ends.append(time.monotonic())

    with running(lambda: [PeriodicTask("slow", slow, 0)]):
        eventually(lambda: len(starts) > 1)
    assert starts[1] - ends[0] >= 0.2
    assert len(ends) == len(starts)
