from datetime import timedelta
from random import Random

import pytest

from quartermaster.model.errors import LimitReached
from quartermaster.model.peers import Selector
from quartermaster.model.sharing import Limit, Policy, Sla
from quartermaster.model.time.instants import NEVER, SECOND
from quartermaster.simulation.grid.capacity import BookedCpus, CountedCapacity, LedgerCapacity
from quartermaster.simulation.grid.engine import run_grid
from quartermaster.simulation.grid.report import measure
from quartermaster.simulation.grid.sites import GridSite
from quartermaster.simulation.grid.workloads import GridJob, poisson


def job(at, length, cpus=1, by="a", ahead=0):
    return GridJob(at * SECOND, by, length * SECOND, cpus, ahead * SECOND)


def rule(policy, share, burst=1, by="a"):
    limits = Limit(timedelta(seconds=1000), share), Limit(timedelta(seconds=10), burst)
    return Sla(pool="site", consumer=by, policy=Policy(policy), epoch=limits[0], burst=limits[1])


def run(jobs, *rules, cpus=(10,), selector="least-used", capacity=CountedCapacity, until=NEVER):
    sites = {f"s{nth}": GridSite(size, rules, capacity(size)) for nth, size in enumerate(cpus)}
    return run_grid(sites, jobs, Selector(selector), Random(1), 10 * SECOND, until)


def starts(jobs, *rules, **options):
    booked = {each: start / SECOND for each, _, start in run(jobs, *rules, **options).booked}
    return [booked.get(each) for each in jobs]


def mixed_jobs(seed, count, aheads=(0,)):
    # Whole tens of seconds, so that many jobs start just as others end.
    pick = Random(seed).choice
    times, lengths = range(0, count * 10, 10), range(10, 150, 10)
    return [
        job(pick(times), pick(lengths), pick([1, 1, 2, 5]), pick("abc"), pick(aheads))
        for _ in range(count)
    ]


def most_at_once(booked):
    return max(
        sum(each.cpus for each, _, start in booked if start <= at < start + each.length)
        for _, _, at in booked
    )


def test_without_a_limit_jobs_wait_for_room_in_order():
    assert starts([job(0, 100, 8), job(1, 50, 5), job(2, 10, 1)]) == [0, 100, 100]


def test_a_fixed_share_refuses_on_an_idle_site_and_the_job_is_planned_again():
    jobs = [job(0, 95, 2), job(1, 10)]
    assert starts(jobs, rule("fixed", 0.2)) == [0, 101]
    assert run(jobs, rule("fixed", 0.2)).replans == 10


def test_an_extensible_share_is_lent_until_another_is_short():
    rules = rule("extensible", 0.2), rule("extensible", 0.5, by="b")
    full, more = job(0, 100, 10), job(2, 10, 3)
    assert starts([full, more], *rules) == [0, 100]
    assert starts([full, job(1, 50, 5, "b"), more], *rules) == [0, 100, 102]


def test_one_that_asks_past_its_own_share_is_not_short():
    rules = rule("extensible", 0.2), rule("extensible", 0.5, by="b")
    assert starts([job(0, 100, 10), job(1, 50, 6, "b"), job(2, 10, 3)], *rules) == [0, 100, 100]


def test_a_commitment_keeps_a_burst_below_its_limit():
    # The mean over the last 10 s is still 2.7 at 101, and 0 at 111.
    assert starts([job(0, 100, 3), job(1, 10, 2)], rule("commitment", 0.2, 0.4)) == [0, 111]


def test_a_commitment_refuses_until_the_epoch_mean_is_back_within_its_share():
    # 1,500 CPU-seconds are 500 too many, of which 5 leave the epoch each second from 1,000 on.
    assert starts([job(0, 300, 5), job(400, 10)], rule("commitment", 0.1)) == [0, 1100]


def test_at_a_full_site_a_commitment_queues_only_what_is_below_the_epoch_share():
    full = job(0, 95, 10, "b")
    assert starts([full, job(1, 10, 1)], rule("commitment", 0.2)) == [0, 95]
    assert starts([full, job(1, 10, 2)], rule("commitment", 0.2)) == [0, 101]


def test_a_group_has_its_share_of_its_organisations_and_is_bound_by_both():
    rules = rule("fixed", 0.4), rule("fixed", 0.5, by="a/x")
    jobs = [job(0, 100, 2, "a/x"), job(1, 5, 1, "a/x"), job(2, 50, 2, "a/y"), job(3, 5, 1, "a/z")]
    assert starts(jobs, *rules) == [0, 101, 2, 53]


def test_a_job_that_no_site_could_take_holds_up_no_other():
    jobs = [job(0, 10, 11, "b"), job(0, 10, 3), job(1, 10, 2)]
    assert starts(jobs, rule("fixed", 0.2)) == [None, None, 1]


@pytest.mark.parametrize(
    ("selector", "sites"),
    [
        ("round-robin", "0 1 0 1 0"),
        ("least-used", "0 1 1 1 0"),
        ("least-recently-used", "0 1 0 1 0"),
    ],
)
def test_the_selector_orders_the_sites(selector, sites):
    outcome = run([job(at, 100) for at in range(5)], cpus=(4, 12), selector=selector)
    assert " ".join(site[1] for _, site, _ in outcome.booked) == sites


def test_a_site_with_room_comes_before_one_that_offers_a_later_start():
    jobs = [job(0, 100, 4), job(1, 100), job(2, 100)]
    assert starts(jobs, cpus=(4, 12), selector="round-robin") == [0, 1, 2]


def test_of_later_starts_the_earliest_is_taken_and_the_selector_breaks_ties():
    jobs = [job(0, 500), job(1, 99), job(2, 98), job(3, 10)]
    outcome = run(jobs, cpus=(1, 1, 1), selector="round-robin")
    assert outcome.booked[-1] == (jobs[-1], "s1", 100 * SECOND)


@pytest.mark.parametrize("policy", Policy)
def test_the_ledger_agrees_with_counting_on_immediate_jobs(policy):
    jobs, rules = mixed_jobs(policy.value, 70), [rule(policy, 0.33, 0.8, by) for by in "abc"]
    counted, planned = (
        run(jobs, *rules, cpus=(4, 7), selector="random", capacity=capacity)
        for capacity in (CountedCapacity, LedgerCapacity)
    )
    assert counted == planned
    assert sum(start > each.due for each, _, start in counted.booked) > 10


def test_jobs_keep_clear_of_an_advance_reservation():
    jobs = [job(0, 50, 10, ahead=100), job(1, 99, 4, "b"), job(2, 99, 4, "b")]
    assert starts([*jobs, job(3, 20, 1, "c", ahead=90)], capacity=LedgerCapacity) == [
        100,
        1,
        150,
        150,
    ]


def test_a_share_counts_a_reservation_only_at_its_own_time():
    jobs = [job(0, 50, 2, ahead=100), job(1, 20, 2), job(95, 20, 2)]
    assert starts(jobs, rule("fixed", 0.2), capacity=LedgerCapacity) == [100, 1, 155]


def test_neither_capacity_nor_a_fixed_share_is_ever_passed():
    jobs = mixed_jobs(1, 150, aheads=(0, 0, 200))
    booked = run(jobs, rule("fixed", 0.5), capacity=LedgerCapacity).booked
    assert len(booked) == 150
    assert all(start >= each.due for each, _, start in booked)
    assert most_at_once(booked) == 10
    assert most_at_once([entry for entry in booked if entry[0].consumer == "a"]) == 5


def test_booked_cpus_are_those_counted_instant_by_instant():
    random, booked, levels = Random(1), BookedCpus(), [0] * 200
    for _ in range(300):
        start, end = sorted(random.sample(range(200), 2))
        assert booked.peak(start, end) == max(levels[start:end])
        assert booked.mean(30, end) == sum(levels[max(end - 30, 0) : end]) / 30
        booked.add(start, end, 2)
        levels[start:end] = [level + 2 for level in levels[start:end]]


def test_the_measures_of_a_small_run():
    found = measure(run([job(0, 100, 10), job(20, 100, 5, "b/x"), job(0, 1, 11)]), 10, NEVER)
    assert (found.total_time, found.utilisation, found.speed_up) == (200, 0.75, 7.5)
    assert (found.delay, found.delays) == (40, {"a": 0, "b": 80})
    assert (found.completed, found.impossible) == (2 / 3, 1)


def test_a_run_that_is_cut_short_counts_work_and_waits_up_to_its_end():
    jobs, until = [job(0, 10, 2), job(10, 500, 2), job(40, 10), job(150, 10)], 100 * SECOND
    found = measure(run(jobs, rule("fixed", 0.2), until=until), 10, until)
    assert (found.total_time, found.utilisation, found.completed) == (100, 0.2, 0.25)
    assert (found.delay, found.replans) == (20, 6)


def test_endless_replanning_is_stopped_with_advice(monkeypatch):
    monkeypatch.setattr("quartermaster.simulation.grid.engine.MOST_REFUSALS", 100)
    with pytest.raises(LimitReached, match="Lengthen replan"):
        run([job(0, 10_000, 2), job(1, 10)], rule("fixed", 0.2))


def test_poisson_gaps_have_the_mean_and_the_tail_of_an_exponential():
    times = [each.submitted for each in poisson(job(50, 1), 10_000, 10_000 * SECOND, Random(1))]
    gaps = [b - a for a, b in zip([50 * SECOND, *times], times, strict=False)]
    assert sum(gaps) / len(gaps) == pytest.approx(SECOND, rel=0.03)
    assert sum(gap > SECOND for gap in gaps) / len(gaps) == pytest.approx(0.368, abs=0.015)
