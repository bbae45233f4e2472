import csv
import re
import tomllib
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from lxml import etree

from benchmarks.made_up_usage import made_up
from quartermaster.forecast.calibration import days_needed
from quartermaster.forecast.profiles import profile_of
from quartermaster.formats.reservation_file.reader import read_offer
from quartermaster.model.time.instants import to_time

START = "2040-01-02T00:00Z"


def save(history, name="usage.csv"):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        rows = zip(map(to_time, history.instants), history.usage.tolist(), strict=True)
        csv.writer(file).writerows([["time", *history.names], *([t, *row] for t, row in rows)])
    return history


def hourly(machines, days=16, **shape):
    return made_up(machines, days, samples_a_day=24, **shape)


def test_the_series_has_each_sample_after_the_history_and_agrees_with_the_json(run):
    history = save(hourly(5, 20, shared_noise=0.3))
    result = run("backtest usage.csv --assurance 0.6 --history-days 14 --series out.csv --json")
    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    assert header == ["time", "planned", "demand"]
    assert rows[0][0] == "2026-06-15T00:00:00Z"
    assert [float(row[2]) for row in rows] == pytest.approx(history.totals()[14 * 24 :])
    met = sum(float(demand) <= float(planned) for _, planned, demand in rows)
    assert result["promised"] == 0.6 < result["kept"] == met / len(rows) < 1


@pytest.mark.parametrize(
    "command", ["profile --pool compute", "backtest", "size", "sharing infer --capacity 99"]
)
def test_unlike_columns_are_not_added_and_one_can_be_chosen(run, command):
    save(replace(hourly(2), names=("cpu", "memory")))
    assert "'cpu', 'memory'" in run(f"{command} usage.csv", status=2)
    chosen = run(f"{command} usage.csv --column cpu")
    both = hourly(2)
    save(replace(both, names=("cpu",), usage=both.usage[:, :1]))
    assert chosen == run(f"{command} usage.csv")


def test_a_lead_is_tested_on_the_same_days_and_the_best_constant_stands_beside_the_plan(run):
    history = save(hourly(5, 20))
    result = run("backtest usage.csv --lead-days 3 --json")
    assert (result["lead_days"], result["days"], result["samples"]) == (3, 6, 144)
    best = sorted(history.totals()[-144:])[-2]
    assert result["hindsight"]["capacity"] == pytest.approx(best)
    assert result["times_hindsight"] == pytest.approx(result["capacity"] / best)
    assert re.search(r"Best constant +99.305% +[\d.]+ +1\.000", run("backtest usage.csv"))


def test_a_history_too_short_to_calibrate_or_for_the_assurance_is_said_in_words(run):
    save(hourly(2))
    assert not re.search("too short|Too little", run("backtest usage.csv --assurance 0.9"))
    assert "too short to support 99.9% on any tested day" in run(
        "backtest usage.csv --assurance 0.999"
    )
    save(hourly(2, 3))
    for command in ("backtest --history-days 2", "size"):
        assert "Too little was measured to calibrate" in run(f"{command} usage.csv")
        assert run(f"{command} usage.csv --json")["supported"] is False


def test_a_broken_promise_is_said_in_words(run):
    save(hourly(30, shared_noise=0.4))
    assert "The promise was broken." in run("backtest usage.csv --assurance 99% --correlation 0")


def test_a_files_name_stays_text_in_the_chart(run):
    save(hourly(2), "<b>&.csv")
    run("backtest '<b>&.csv' --chart out.svg")
    chart = etree.parse("out.svg")
    assert chart.findtext("{*}title").endswith(": <b>&.csv")
    assert len(chart.findall("{*}polyline")) == 5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("backtest usage.csv --history-days 16", "smaller --history-days"),
        ("backtest usage.csv --lead-days 9", "smaller --history-days or --lead-days"),
        ("backtest usage.csv --assurance 99", "like 0.99 or 99%"),
        ("size usage.csv --assurance nan", "like 0.99 or 99%"),
        ("backtest usage.csv --correlation nan", "from 0 to 1"),
        ("backtest usage.csv --series ./usage.csv", "would overwrite"),
        ("backtest usage.csv --series a.svg --chart a.svg", "would overwrite"),
        ("backtest usage.csv --series missing/out.csv", "folder that exists"),
        ("backtest usage.csv --chart out.png", "ends in .svg"),
        ("profile usage.csv --pool compute -o usage.csv", "would overwrite"),
        ("profile usage.csv --pool compute --column VM1", 'Did you mean "vm1"'),
        ("profile usage.csv --pool compute --end 2001-01-01T00:00Z", "after the start"),
        ("size usage.csv --time-zone Berlin", "IANA"),
    ],
)
def test_bad_input_gets_its_cure_and_loses_nothing(run, line, message):
    save(hourly(2))
    saved = Path("usage.csv").read_bytes()
    assert message in run(line, status=2)
    assert Path("usage.csv").read_bytes() == saved


def test_size_gives_site_file_lines_and_says_which_nine_the_history_cannot_support(run):
    save(hourly(20))
    text, sizing = run("size usage.csv"), run("size usage.csv --json")
    site = tomllib.loads(text.split("For the site file:")[1])
    assert sizing["capacity"] <= site["capacity"] < 1.001 * sizing["capacity"]
    assert site == {"capacity": site["capacity"], "assurance": 0.99}
    assert sizing["hindsight"] < sizing["capacity"] < sizing["one_more_nine"]["capacity"]
    assert sizing["capacity"] < sizing["peak_booking"]
    assert f"too short to support 99.9%: that takes {days_needed(0.999)} days" in text


@pytest.mark.parametrize("shape", [{}, {"office_hours": 3, "weekend": 0.3, "growth": 0.2}])
def test_the_file_holds_exactly_the_profile(run, shape):
    history = save(hourly(30, 28, **shape))
    run(f"profile usage.csv --pool compute --start {START} --time-zone Asia/Tokyo -o offer.toml")
    start = datetime(2040, 1, 2, tzinfo=UTC)
    part = profile_of(history, pool="compute", start=start, end=None, time_zone="Asia/Tokyo")
    assert read_offer(Path("offer.toml")).parts == (part,)
    assert bool(part.trend) == bool(shape)


@pytest.mark.usefixtures("alice")
def test_a_profile_is_booked_as_it_is_and_names_stay_text(run):
    names = ('web"]\\ #1', "db.é <&> 😀", "left out")
    history = hourly(3, 28, office_hours=3, weekend=0.3, growth=0.3)
    save(replace(history, names=names, usage=history.usage / 20))
    columns = " ".join(f"--column '{name}'" for name in names[:2])
    text = run(f"profile usage.csv --pool compute --each {columns} --start {START}")
    Path("offer.toml").write_text(text, encoding="utf-8")
    booked = run("reserve offer.toml")
    assert all(name in booked for name in names[:2])
    assert names[2] not in booked


@pytest.mark.parametrize(("machines", "flags"), [(257, ""), (60, "--recurrence weekly")])
def test_more_than_one_offer_can_hold_is_refused(run, machines, flags):
    save(made_up(machines, 2))
    assert "--column" in run(f"profile usage.csv --pool compute --each {flags}", status=2)
