from dataclasses import replace

import numpy as np
import pytest

from benchmarks.made_up_usage import made_up
from quartermaster.forecast.backtest import run_backtest
from quartermaster.forecast.calibration import MEMORY, days_needed, forecast_need, need_at
from quartermaster.forecast.sizing import size_pool
from quartermaster.formats.usage_files import read_usage
from quartermaster.model.time.instants import DAY, HOUR


@pytest.mark.parametrize("correlation", [None, 0.5])
@pytest.mark.parametrize("lead", [0, 2])
def test_a_day_is_planned_from_samples_that_ended_the_lead_before_it(lead, correlation):
    history = made_up(4, 13 + lead, office_hours=2, shared_noise=0.2, samples_a_day=24)
    history.usage[: 10 * 24, 0] = np.nan
    changed = replace(history, usage=history.usage.copy())
    changed.usage[10 * 24 :] *= 5
    before, after = (
        run_backtest(each, 0.99, 7, lead_days=lead, correlation=correlation)
        for each in (history, changed)
    )
    assert np.array_equal(before.instants, history.instants[(7 + lead) * 24 :])
    assert np.array_equal(before.planned[: 4 * 24], after.planned[: 4 * 24])
    assert np.array_equal(before.baseline[: 4 * 24], after.baseline[: 4 * 24])
    assert after.planned[4 * 24 : 5 * 24].mean() > 2 * before.planned[4 * 24 : 5 * 24].mean()


def test_the_plan_is_the_forecast_of_a_live_pool_whatever_the_history_days():
    history = made_up(3, 24, office_hours=2, samples_a_day=24)
    as_of, zone = int(history.instants[20 * 24]), "Asia/Tokyo"
    known = history.between(as_of - MEMORY, as_of)
    forecast = forecast_need(known.instants, known.totals(), 0.95, as_of, zone)
    result = run_backtest(history, 0.95, 14, lead_days=3, time_zone=zone)
    assert np.array_equal(result.planned[-24:], need_at(forecast, history.instants[-24:]))


def test_until_it_can_calibrate_a_pool_plans_as_at_the_default_correlation():
    history = made_up(8, 16, samples_a_day=24)
    live, fixed = (run_backtest(history, 0.99, 2, correlation=c) for c in (None, 0.5))
    declared = (live.days - live.calibrated_days) * 24
    assert fixed.calibrated_days == 0 < live.calibrated_days < live.days == 14
    assert np.array_equal(live.planned[:declared], fixed.planned[:declared])
    assert live.planned[declared] != fixed.planned[declared]


@pytest.mark.parametrize("hours", [2, 24])
def test_a_sparse_sample_counts_until_the_next_is_due(hours):
    sparse = made_up(3, 16, samples_a_day=24 // hours)
    instants = sparse.instants[0] + np.arange(16 * 24) * HOUR
    held = replace(sparse, instants=instants, usage=sparse.usage.repeat(hours, axis=0))
    plan, hourly_plan = (run_backtest(each, 0.99, 14).planned for each in (sparse, held))
    assert np.array_equal(plan, hourly_plan[::hours])
    size = size_pool(sparse, 0.99).asked
    assert (size.calibrated, size.supported) == (True, False)


def test_samples_older_than_the_history_days_change_no_profile():
    history = made_up(8, 10)
    changed = replace(history, usage=history.usage.copy())
    changed.usage[:288] *= 5
    before, after = (run_backtest(h, 0.99, 7, correlation=0.5).planned for h in (history, changed))
    assert before[0] < after[0]
    assert np.array_equal(before[288:], after[288:])


def test_the_best_constant_is_the_least_that_keeps_the_promise_on_the_tested_days():
    history = made_up(1, 3, samples_a_day=100)
    history.usage[:, 0] = np.arange(300, 0, -1)
    result = run_backtest(history, 0.95, 2)
    assert set(result.hindsight) == {95}
    assert result.kept_by(result.hindsight) == 0.95
    assert result.times_hindsight(result.peak_booking) == 300 / 95


def test_days_with_too_little_history_before_them_are_counted():
    needed = days_needed(0.99)
    result = run_backtest(made_up(2, needed + 2, samples_a_day=24), 0.99, needed - 3)
    assert (result.unsupported_days, result.days) == (3, 5)


@pytest.mark.parametrize(
    "shape", [{}, {"shared_noise": 0.3}, {"office_hours": 3, "weekend": 0.4}, {"growth": 0.5}]
)
def test_the_promise_is_kept_on_less_than_peak_booking(shape):
    result = run_backtest(made_up(20, **shape), 0.99, 14)
    assert result.kept_by(result.planned) >= 0.99
    assert result.share_of_peak(result.planned) < 0.8


def test_a_daily_pattern_is_planned_hour_by_hour():
    result = run_backtest(made_up(20, 17, office_hours=3), 0.99, 14)
    hours = result.instants // HOUR % 24
    assert result.planned[hours == 3].mean() < 0.5 * result.planned[hours == 12].mean()
    assert result.planned.mean() < 0.7 * result.baseline.mean()


def test_taking_machines_that_move_together_as_independent_breaks_the_promise():
    result = run_backtest(made_up(30, 20, shared_noise=0.3), 0.99, 14, correlation=0)
    assert result.kept_by(result.planned) < 0.95


def test_a_fixed_correlation_of_one_plans_the_sum_of_the_quantiles():
    history = made_up(3, 3)
    bursts = np.arange(len(history.instants))[:, None] % 10 == np.arange(3)
    history = replace(history, usage=np.where(bursts, 8.0, 2.0))
    plans = [run_backtest(history, a, 2, correlation=1).planned for a in (0.8, 0.95)]
    assert [set(plan) for plan in plans] == [{6}, {24}]


def test_newcomers_count_from_their_second_day():
    history = made_up(20, 17)
    history.usage[: 14 * 288, 10:] = np.nan
    result = run_backtest(history, 0.99, 14)
    met = result.met_by(result.planned)
    assert met[:288].mean() < 0.5
    assert met[288:].mean() >= 0.99


def test_after_a_gap_longer_than_the_history_the_last_samples_are_used():
    history = made_up(5, 10)
    rows = np.r_[: 3 * 288, 8 * 288 : 10 * 288]
    history = replace(history, instants=history.instants[rows], usage=history.usage[rows])
    result = run_backtest(history, 0.9, 2)
    assert np.array_equal(result.instants, history.instants[2 * 288 :])
    assert result.kept_by(result.planned) >= 0.9


def test_an_idle_pool_needs_nothing():
    history = made_up(2, 3)
    result = run_backtest(replace(history, usage=history.usage * 0), 0.99, 2)
    assert (result.planned.max(), result.kept_by(result.planned)) == (0, 1)
    assert result.share_of_peak(result.planned) is result.times_hindsight(result.planned) is None


@pytest.mark.parametrize("days", [3, 28, 120])
def test_a_size_keeps_its_promise_on_a_history_whose_demand_fell(days):
    history = made_up(5, days, samples_a_day=24)
    history.usage[days * 8 :] /= 10
    sizing = size_pool(history, 0.99)
    for size in (sizing.asked, sizing.one_more_nine):
        assert np.mean(history.totals() <= size.capacity) >= size.assurance
        assert size.calibrated == (days > 3)


@pytest.mark.parametrize(
    ("shape", "most"), [({"machines": 1}, 1.8), ({"machines": 30, "growth": 0.3}, 1.4)]
)
def test_a_size_holds_for_the_month_after_its_history(shape, most):
    history = made_up(days=58, **shape)
    end = history.instants[0] + 28 * DAY
    sizing = size_pool(history.between(0, end), 0.99)
    later = history.between(end, end + 30 * DAY).totals()
    assert np.mean(later <= sizing.asked.capacity) >= 0.99
    assert sizing.asked.capacity < min(
        most * np.quantile(later, 0.99), sizing.one_more_nine.capacity
    )
    assert (sizing.asked.supported, sizing.one_more_nine.supported) == (True, False)


@pytest.mark.parametrize("month", ["07", "08"])
def test_real_demand_is_met_as_promised_on_well_under_peak_booking(shared, month):
    history = read_usage([shared / "traces" / f"bitbrains-2013-{month}.csv.gz"])
    result = run_backtest(history, 0.99, 14)
    assert result.kept_by(result.planned) >= 0.99
    assert result.share_of_peak(result.planned) < 0.7


def test_machines_patterns_that_cancel_in_the_total_do_not_shape_the_plan():
    history = made_up(2, 16)
    by_day = history.instants // HOUR % 24 < 12
    noise = history.usage[:, 0]
    usage = np.column_stack([np.where(by_day, 9, 0), np.where(by_day, 0, 9) + noise])
    result = run_backtest(replace(history, usage=usage), 0.99, 14, correlation=0.5)
    assert np.ptp(result.planned[:288]) == 0
