from dataclasses import replace

import numpy as np
import pytest

from benchmarks.made_up_usage import made_up
from quartermaster.forecast.backtest import run_backtest
from quartermaster.forecast.dependence import fit
from quartermaster.forecast.fleets import fleet_of
from quartermaster.forecast.patterns import MONTH
from quartermaster.forecast.sizing import size_pool
from quartermaster.formats.usage_files import read_usage
from quartermaster.model.time.instants import DAY, HOUR


def test_changing_later_samples_changes_no_earlier_plan():
    history = made_up(8, 12, office_hours=2, shared_noise=0.2)
    history.usage[: 9 * 288, 0] = np.nan
    changed = replace(history, usage=history.usage.copy())
    changed.usage[9 * 288 :] *= 5
    before, after = (run_backtest(each, 0.99, 7).planned for each in (history, changed))
    # The plan for the first changed day was made before it began.
    assert np.array_equal(before[: 3 * 288], after[: 3 * 288])
    assert (after[3 * 288 :] > before[3 * 288 :]).all()


def test_samples_older_than_the_history_days_change_no_plan():
    history = made_up(8, 10)
    changed = replace(history, usage=history.usage.copy())
    changed.usage[:288] *= 5
    before, after = (run_backtest(each, 0.99, 7).planned for each in (history, changed))
    assert before[0] < after[0]
    assert np.array_equal(before[288:], after[288:])


@pytest.mark.parametrize(
    "shape", [{}, {"shared_noise": 0.3}, {"office_hours": 3, "weekend": 0.4}, {"growth": 0.5}]
)
def test_the_promise_is_kept_on_less_than_peak_booking(shape):
    result = run_backtest(made_up(20, **shape), 0.99, 14)
    assert result.kept_by(result.planned) >= 0.99
    assert result.share_of_peak(result.planned) < 0.7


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


def test_newcomers_count_in_full_from_their_second_day():
    history = made_up(20, 17)
    history.usage[: 14 * 288, 10:] = np.nan
    result = run_backtest(history, 0.99, 14)
    met = result.met_by(result.planned)
    assert met[:288].mean() < 0.1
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
    assert result.share_of_peak(result.planned) is None


def test_machines_that_move_together_get_a_higher_correlation():
    fleets = (fleet_of(made_up(50, shared_noise=noise), MONTH, "UTC") for noise in (0, 0.4))
    apart, together = (fit(fleet, 0.99).correlation for fleet in fleets)
    assert apart < 0.15 < 0.4 < together


@pytest.mark.parametrize("shape", [{"machines": 1}, {"machines": 30, "growth": 0.3}])
def test_a_size_holds_for_the_month_after_its_history(shape):
    history = made_up(days=58, **shape)
    end = history.instants[0] + 28 * DAY
    sizing = size_pool(history.between(0, end), 0.99)
    later = history.between(end, end + 30 * DAY).totals()
    assert np.mean(later <= sizing.asked.capacity) >= 0.99
    assert sizing.asked.capacity < min(
        1.4 * np.quantile(later, 0.99), sizing.one_more_nine.capacity
    )
    assert (sizing.asked.supported, sizing.one_more_nine.supported) == (True, False)


@pytest.mark.parametrize("month", ["07", "08"])
def test_real_demand_is_met_as_promised_on_less_than_the_plain_baseline(shared, month):
    history = read_usage([shared / "traces" / f"bitbrains-2013-{month}.csv.gz"])
    result = run_backtest(history, 0.99, 14)
    assert result.kept_by(result.planned) >= 0.99
    assert result.share_of_peak(result.planned) < result.share_of_peak(result.baseline) <= 0.65


def test_machines_patterns_that_cancel_in_the_total_do_not_shape_the_plan():
    history = made_up(2, 16)
    by_day = history.instants // HOUR % 24 < 12
    noise = history.usage[:, 0]
    usage = np.column_stack([np.where(by_day, 9, 0), np.where(by_day, 0, 9) + noise])
    assert np.ptp(run_backtest(replace(history, usage=usage), 0.99, 14).planned[:288]) == 0


def test_a_history_too_short_for_the_assurance_gets_the_larger_margin():
    history = made_up(1, 15)
    steady = replace(history, usage=np.full_like(history.usage, 100))
    plans = [run_backtest(steady, assurance, 14).planned[0] for assurance in (0.99, 0.999)]
    assert plans == pytest.approx([102, 105])
