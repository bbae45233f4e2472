import shlex
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support import PASSWORD

pytestmark = pytest.mark.usefixtures("alice")

EXAMPLE = Path(__file__).parents[3] / "examples" / "reservation.toml"
BOOK = "reserve --pool compute --start 2040-01-02T09:00Z --duration 8h"


def spans(part):
    return [(each["start"], each["end"]) for each in part["occurrences"]]


def test_pools_are_listed(run):
    assert "2048 GiB" in run("pools")
    assert [pool["name"] for pool in run("pools --json")] == ["compute", "storage"]


def test_an_agreement_goes_by_its_id_key_or_address(run):
    booked = run(f"{BOOK} --quantity 4 --id job --json")
    for reference in ("job", booked["key"], booked["address"]):
        assert run(f"show {reference} --json")["key"] == booked["key"]
    assert 'Did you mean "job"' in run("show jobs", status=2)


def test_a_command_run_twice_with_one_id_books_once(run, clock):
    line = "reserve --pool compute --quantity 10 --end never --id job --json"
    first = run(line)
    clock.advance(timedelta(minutes=1))
    assert run(line)["key"] == first["key"]


def test_a_refusal_says_what_would_fit(run):
    run(f"{BOOK} --quantity 6")
    assert "at most 4 fit" in run(f"{BOOK} --quantity 5", status=1)
    refusal = run(f"{BOOK} --quantity 5 --json", status=1)
    assert (refusal["error"], refusal["shortfall"]["largest_fit"]) == ("NoCapacity", 4)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (BOOK, "--quantity"),
        (f"{BOOK} --quantity 2:0.5,8:0.4", "sum to 0.9"),
        (f"{BOOK} --quantity 4GiB", "do not convert"),
        (f"{BOOK} --quantity 4 --end never", "either an end"),
        (f"{BOOK} --quantity 4 --time-zone Europe/Berln", "Europe/Berlin"),
        (f"{BOOK} --quantity 4 --pool comput", "comput"),
        (f"{BOOK} --quantity 4 plan.toml", "not both"),
        (f"{BOOK} --quantity 4 --url nowhere", "http://"),
        ("renew job --for 1h --until 2040-01-02T10:00Z", "only one"),
        ("renew job --until 2020-01-02T10:00Z", "has passed"),
        ("renew job --for 0m", "has passed"),
    ],
)
def test_bad_input_names_its_cause_and_books_nothing(run, line, cause):
    assert cause in run(line, status=2)
    assert run("list --json") == []


def test_a_password_on_standard_input_wins_over_the_environment(run, monkeypatch):
    monkeypatch.setenv("QUARTERMASTER_PASSWORD", "wrong")
    run("list", status=3)
    assert run("list --password-stdin", stdin=f"{PASSWORD}\n") == "No agreements.\n"


def test_show_lists_occurrences_in_utc_across_a_time_that_does_not_exist(run):
    """Field case 3."""
    run(
        "reserve --id night --pool compute --quantity 10 --during 'daily 02:30-05:00' "
        "--time-zone America/New_York --start 2027-03-13 --end 2027-03-16"
    )
    [part] = run("show night --after 2027-03-01T00:00Z --json")["parts"]
    assert spans(part) == [
        ("2027-03-13T07:30:00Z", "2027-03-13T10:00:00Z"),
        ("2027-03-14T07:30:00Z", "2027-03-14T09:00:00Z"),
        ("2027-03-15T06:30:00Z", "2027-03-15T09:00:00Z"),
    ]
    assert "2027-03-14 07:30 UTC" in run("show night --after 2027-03-01T00:00Z")


def test_a_hold_is_renewed_kept_and_cancelled(run):
    held = run(f"{BOOK} --quantity 10 --id job --hold 5m --json")
    assert held["termination_time"] == "2027-01-01T00:05:00Z"
    assert run("renew job --for 1h --json")["termination_time"] == "2027-01-01T01:00:00Z"
    assert "2039-01-01 00:00 UTC" in run("renew job --until 2039-01-01T00:00Z")
    assert run("renew job --json")["termination_time"] == "2040-01-02T17:00:00Z"
    run("cancel job --reason '<done> & dusted'")
    assert "cancelled" in run("list")
    assert run("show job --json")["parts"][0]["occurrences"] == []
    run(f"{BOOK} --quantity 10")


def test_a_file_books_several_parts(run):
    run(f"reserve {shlex.quote(str(EXAMPLE))}")
    shown = run("show shop-2040 --after 2040-01-06T00:00Z --count 2 --json")
    parts = {part["name"]: spans(part) for part in shown["parts"]}
    assert parts["web"] == [
        ("2040-01-06T08:00:00Z", "2040-01-06T16:00:00Z"),
        ("2040-01-09T08:00:00Z", "2040-01-09T16:00:00Z"),
    ]
    assert parts["batch"][0] == ("2040-01-06T01:00:00Z", "2040-01-06T04:30:00Z")
    assert parts["database"] == [("2040-01-06T00:00:00Z", None)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("time_zone", "timezone", 'Did you mean "time_zone"'),
        ('"4h30m"', '"60m"', "parts.batch: The offset 60m comes twice"),
        ('offset = "1h", ', "", "parts.batch.intervals[1].offset is missing"),
        ('end = "never"', "", "parts.database: Give either an end"),
        ("DAILY", "nightly", "'nightly' is unknown"),
    ],
)
def test_a_fault_in_a_file_is_named_by_its_place(run, old, new, cause):
    Path("plan.toml").write_text(EXAMPLE.read_text().replace(old, new))
    assert cause in run("reserve plan.toml", status=2)


def test_a_name_that_looks_like_markup_stays_text(run):
    name = "[/red] <b>&amp; :smile:"
    assert name in run(f"{BOOK} --quantity 1 --name '{name}'")
    assert name in run("list")
