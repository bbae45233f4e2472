import re

from benchmarks import calibrated_site
from benchmarks.made_up_usage import made_up


def test_a_live_pool_keeps_back_what_a_backtest_plans():
    history = made_up(6, 23, office_hours=2, shared_noise=0.1, samples_a_day=24)
    for plan in calibrated_site.live_plans(history).values():
        assert plan.backtest.calibrated_days == plan.backtest.days
        assert plan.worst_difference() <= 0.02


def test_it_measures_the_plan_the_demand_carried_and_the_lock(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["calibrated_site", "--quick"])
    calibrated_site.main()
    figures = capsys.readouterr().out
    assert len(re.findall(r"live over backtest +[\d.]+, at worst", figures)) == 3
    assert len(re.findall(r"\d tenants use [\d.]+; kept [\d.]+%", figures)) == 3
    assert re.search(r"[\d.]+ ms under the lock\n.*\n +bookings beside it +median", figures)
