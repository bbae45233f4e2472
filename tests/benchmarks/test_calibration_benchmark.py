from statistics import geometric_mean

import numpy as np
import pytest

from benchmarks.calibration import Score, Trace, calibrated, left_out, measure, scores_by_lead
from benchmarks.made_up_usage import made_up
from quartermaster.forecast.backtest import run_backtest
from quartermaster.formats.usage_files import read_usage


def trace(days=25, **shape):
    return Trace(str(shape), made_up(5, days, samples_a_day=24, **shape))


@pytest.mark.parametrize("lead", [1, 7])
def test_it_measures_the_plan_of_backtest(lead):
    office = trace(office_hours=3)
    planned = run_backtest(office.history, 0.99, 14, lead_days=lead).planned
    assert calibrated(office, 0.99)[lead][14 * 24 :] == pytest.approx(planned)


def test_a_missed_day_breaks_the_stretches_that_hold_it():
    flat = trace(14 + 39)
    score = flat.score(np.where(flat.days == 15, 0, 1000.0), 0.99)
    assert (score.kept, score.stretches_broken) == pytest.approx((38 / 39, 2 / 10))
    assert score.broken


def test_the_trace_that_is_left_out_has_no_say_in_the_tuning():
    cheap, broken, dear = Score(1, 1, False, 0), Score(0.5, 1, True, 1), Score(1, 2, False, 0)
    results = [[[cheap], [broken]], [[dear], [dear]]]
    assert [left_out(results, n) for n in (0, 1)] == [1, 0]


def test_a_quick_run_compares_every_predictor():
    figures = measure([trace(), trace(office_hours=3)], quick=True)
    assert figures["99.0%, lead 1, calibrated"].startswith("2 of 2")
    assert {"99.0%, lead 7, the larger", "99.0%, lead 7, left out"} <= set(figures)


def test_all_real_traces_keep_the_promise_on_little_more_than_hindsight(shared):
    files = [*shared.glob("traces/*.csv.gz"), *shared.glob("traces/centres/*.csv.gz")]
    results = [scores_by_lead(Trace(file.name, read_usage([file]).sampled())) for file in files]
    assert len(results) >= 7
    for scores, most in zip(zip(*results, strict=True), (1.10, 1.25), strict=True):
        assert not any(score.broken for score in scores)
        assert geometric_mean(score.ratio for score in scores) <= most
