from datetime import timedelta

import numpy as np
import pytest

from benchmarks.made_up_usage import MONDAY, made_up
from quartermaster.forecast.calibration import MEMORY, days_needed, forecast_need, need_at
from quartermaster.model.time.instants import DAY, HOUR, to_instant

START = to_instant(MONDAY)
SHAPES = {"flat": {}, "office hours": {"office_hours": 3, "weekend": 0.4}}


def hourly(days, **shape):
    return made_up(20, days, samples_a_day=24, **shape).totals()


def forecast(totals, assurance=0.99, time_zone="UTC"):
    instants = START + np.arange(len(totals)) * HOUR
    return forecast_need(instants, totals, assurance, START + len(totals) * HOUR, time_zone)


def table(totals, assurance=0.99):
    return np.array([step.hourly for step in forecast(totals, assurance).steps])


def plan(totals, first, last, lead=1):
    """Plan each day in the range from the data that ended `lead` days before it."""
    return np.concatenate(
        [
            need_at(forecast(totals[: (day - lead) * 24]), START + day * DAY + np.arange(24) * HOUR)
            for day in range(first, last)
        ]
    )


def test_under_seven_measured_days_give_no_forecast():
    totals = hourly(30)
    assert forecast(totals[:0]) is None
    assert forecast(totals[:167]) is None
    assert forecast(totals[:168]).measured == timedelta(days=7)
    totals[100:-60] = np.nan
    assert forecast(totals) is None


def test_only_the_memory_before_the_forecast_counts():
    totals = hourly(70)
    instants, as_of = START + np.arange(len(totals)) * HOUR, START + 60 * DAY
    altered = np.where((instants < as_of - MEMORY) | (instants >= as_of), 1e6, totals)
    assert forecast_need(instants, altered, 0.99, as_of) == forecast(totals[: 60 * 24])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_sampling_step_does_not_matter(shape):
    totals = hourly(30, **SHAPES[shape])
    instants = START + np.arange(12 * len(totals)) * (HOUR // 12)
    assert forecast_need(instants, totals.repeat(12), 0.99, START + 30 * DAY) == forecast(totals)


@pytest.mark.parametrize("amount", [0.0, 12.0])
def test_constant_demand_needs_its_own_amount(amount):
    totals = np.full(20 * 24, amount)
    assert set(forecast(totals).steps[0].hourly) == {amount}
    assert forecast(totals).missed == 0


@pytest.mark.parametrize("seed", range(30))
def test_any_history_gives_finite_steps_that_rise_with_the_lead_and_scale_with_the_units(seed):
    random = np.random.default_rng(seed)
    totals = hourly(
        int(random.integers(16, 60)),
        office_hours=random.choice([0, 1, 5]),
        weekend=random.choice([0, 1]),
        growth=random.choice([-0.5, 0, 3]),
        shared_noise=random.choice([0, 0.2, 2]),
        seed=seed,
    )
    totals[random.random(len(totals)) < random.choice([0, 0.2])] = np.nan
    gap = random.integers(len(totals))
    totals[gap : gap + 72] = np.nan
    assurance = random.choice([0.01, 0.5, 0.95, 0.99, 0.9999, 1])
    steps = table(totals, assurance)
    assert np.isfinite(steps).all()
    assert (steps >= 0).all()
    assert (np.diff(steps, axis=0) >= 0).all()
    assert (steps[-1] <= 1.5 * steps[0] * (1 + 1e-9)).all()
    assert table(1024 * totals, assurance) == pytest.approx(1024 * steps)


def test_a_higher_assurance_needs_more():
    totals = hourly(40, shared_noise=0.3)
    needs = [table(totals, assurance).mean() for assurance in (0.5, 0.9, 0.99, 0.999, 1)]
    assert (np.diff(needs) > 0).all()


@pytest.mark.parametrize("lead", [1, 7])
@pytest.mark.parametrize("shape", [*SHAPES.values(), {"shared_noise": 0.3}, {"growth": 0.5}])
def test_the_promise_is_kept_on_days_that_were_not_seen(shape, lead):
    totals = hourly(60, **shape)
    planned, demand = plan(totals, 14, 60, lead), totals[14 * 24 :]
    assert (demand <= planned).mean() >= 0.99
    assert planned.mean() < 1.6 * np.quantile(demand, 0.99)


def test_nights_and_weekends_need_less_on_the_local_clock():
    # Tokyo is 9 hours ahead, so these offices open at 18:00 there.
    need = forecast(hourly(35, **SHAPES["office hours"]), time_zone="Asia/Tokyo")
    assert need.steps[0].hourly[20] > 2 * need.steps[0].hourly[12]
    night, noon, saturday = need_at(need, START + 35 * DAY + np.array([3, 12, 132]) * HOUR)
    assert noon > 2 * night
    assert noon > 2 * saturday


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("day", range(28, 35))
def test_demand_that_doubles_overnight_is_covered_after_a_day(shape, day):
    totals = hourly(day + 8, **SHAPES[shape])
    totals[day * 24 :] *= 2
    need = forecast(totals[: (day + 1) * 24])
    week = np.arange((day + 1) * 24, len(totals))
    assert (totals[week] <= need_at(need, START + week * HOUR)).mean() >= 0.95
    assert (table(totals[: (day + 1) * 24]) > table(totals[: day * 24])).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("hour", [3, 12])
def test_one_hour_in_which_all_burst_raises_the_need_at_once(shape, hour):
    totals = hourly(29, **SHAPES[shape])[: 28 * 24 + hour + 1]
    totals[-1] = burst = 2 * totals.max()
    need = table(totals)[0]
    assert burst <= need[hour] <= need.max() < 2 * burst


def test_a_burst_counts_until_it_leaves_the_memory():
    totals = hourly(60)
    totals[10 * 24 : 11 * 24] = 100
    assert table(totals[: 55 * 24]).min() >= 100
    assert table(totals[: 56 * 24]).max() < 50


def test_a_month_of_idling_does_not_lower_the_need_below_the_earlier_demand():
    totals = hourly(44)
    busy = totals[: 14 * 24].copy()
    totals[14 * 24 :] *= 2 / 3
    assert table(totals).min() >= np.quantile(busy, 0.95)


def test_misses_add_a_margin_that_fades():
    totals = np.r_[np.full(14 * 24, 10.0), np.full(30 * 24, 20.0)]
    assert forecast(totals[: 16 * 24]).missed == pytest.approx(2 / 16)
    # By then most recent days peak at 20, so all that is above it comes from the misses.
    soon, late = (table(totals[: days * 24])[0, 0] for days in (26, 44))
    assert soon > 20.5 > late >= 20


def test_steady_growth_is_carried_forward_within_a_bound():
    steady, growing = table(hourly(40)), table(hourly(40, growth=1))
    assert steady[-1] / steady[0] == pytest.approx(1.2)
    assert growing[-1] / growing[0] == pytest.approx(1.5)


def test_a_silent_meter_raises_the_need():
    totals = hourly(20)
    assert (table(np.r_[totals, np.full(24, np.nan)]) > table(totals)).all()


def test_the_first_step_also_covers_the_past_and_the_last_never_ends():
    need = forecast(hourly(20))
    past, far = need_at(need, np.array([START, START + 3500 * DAY]))
    assert (past, far) == (need.steps[0].hourly[0], need.steps[-1].hourly[0])


def test_a_higher_assurance_needs_a_longer_history():
    assert [days_needed(assurance) for assurance in (0.9, 0.99, 0.999)] == [7, 13, 125]
