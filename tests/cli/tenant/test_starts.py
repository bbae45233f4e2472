"""Starts that are now or have passed, and commands that are repeated."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from quartermaster.client import AgreementIdInUse, Client, operations
from quartermaster.formats import offers
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.services.capacity.pools import apply_pools
from tests.support import PASSWORD, POOLS

pytestmark = pytest.mark.usefixtures("alice")

HOUR = timedelta(hours=1)
FOUR = "--pool compute --quantity 4"


@pytest.fixture
def client(server):
    with Client(server, "alice", PASSWORD) as client:
        yield client


@pytest.fixture
def wait(clock, monkeypatch):
    """Move the clocks of the site and of the offers. The site's is a moment ahead."""

    class Moved(datetime):
        @classmethod
        def now(cls, _zone):
            return clock.now - timedelta(seconds=1.5)

    clock.now = datetime.now(UTC)
    monkeypatch.setattr(offers, "datetime", Moved)
    return clock.advance


def span(client, agreement_id):
    (part,) = client.agreement(agreement_id).read().parts
    return part.start, part.end


def test_hours_that_are_under_way_count_from_the_start(run, client, clock):
    clock.now = eleven = datetime(2040, 1, 2, 11, tzinfo=UTC)
    hours = f"{FOUR} --during 'weekdays 9-17' --duration 2d"
    run(f"reserve {hours} --id now")
    run(f"reserve {hours} --id later --start 2040-01-02T13:00Z")
    run("change now --quantity 5")
    found = client.availability("compute", eleven, eleven + 8 * HOUR)
    assert [(each.start.hour, each.free) for each in found] == [(11, 5), (13, 1), (17, 10)]


def test_a_client_that_drops_partial_first_can_change_such_a_series(
    run, client, clock, monkeypatch
):
    clock.now = eleven = datetime(2040, 1, 2, 11, tzinfo=UTC)
    run(f"reserve {FOUR} --during 'weekdays 9-17' --duration 2d --id job")
    write_create = operations.write_create

    def without_it(offer, **more):
        parts = tuple(replace(part, partial_first=False) for part in offer.parts)
        return write_create(replace(offer, parts=parts), **more)

    monkeypatch.setattr(operations, "write_create", without_it)
    run("change job --quantity 5")
    assert [each.free for each in client.availability("compute", eleven, eleven + HOUR)] == [5]


@pytest.mark.parametrize("start", ["", "--start now", "--negotiate"])
def test_an_hour_from_now_is_exactly_an_hour(run, site, client, clock, wait, start):
    an_hour = Constraints(min_length=HOUR, max_length=HOUR)
    apply_pools(site, [replace(pool, constraints=an_hour) for pool in POOLS], clock.now)
    run(f"reserve {FOUR} --duration 01:00:00 --id job {start}")
    assert span(client, "job") == (clock.now, clock.now + HOUR)


@pytest.mark.parametrize(
    "command",
    [
        f"reserve {FOUR}",
        f"reserve {FOUR} --id new --negotiate",
        f"quote {FOUR}",
        f"ticket get {FOUR}",
        "bid compute 1",
        "maintenance plan compute --data site",
    ],
)
def test_a_start_that_has_passed_is_refused(run, client, command):
    said = run(f"{command} --start 2000-01-01T00:00Z --end 2040-01-01T00:00Z", status=2)
    assert "The start has passed" in said
    assert not client.agreements()


def test_a_file_is_refused_for_a_past_one_off_but_not_for_a_series(run):
    text = (
        '[parts.a]\npool = "compute"\nquantity = 1\nstart = 2020-01-01T00:00:00Z\nend = "never"\n'
    )
    Path("a.toml").write_text(text)
    assert "The start has passed" in run("reserve a.toml", status=2)
    Path("a.toml").write_text(f'{text}during = "weekends"')
    run("reserve a.toml")


def test_a_repeat_gets_its_agreement_after_the_start(run, client):
    start, end = "2020-01-01T00:00Z", "2040-01-01T00:00Z"
    first = client.reserve("compute", 4, start=start, end=end, agreement_id="job")
    assert run(f"reserve {FOUR} --start {start} --end {end} --id job --json")["key"] == first.key


@pytest.mark.parametrize(
    "terms",
    [
        "--duration 2h",
        "--duration 2h --start now --hold 30m",
        "--duration 9d --during 'daily 9am-5pm'",
        "--duration 2h --between now 2040-01-01T00:00Z",
        "--duration 90d --trend 5%",
        "--duration 2h --negotiate --name Job",
        "--duration 2h --pick largest --quantity 12",
    ],
)
def test_a_repeated_command_books_once(run, client, wait, terms):
    command = f"reserve {FOUR} --id job {terms} --json"
    first = run(command)
    wait(HOUR / 6)
    assert run(command)["key"] == first["key"]
    for other in ("--quantity 3", "--duration 3h"):
        assert run(f"{command} {other}", status=2)["error"] == "AgreementIdInUse"
    assert len(client.agreements()) == 1


def test_the_client_repeats_a_bargain_that_filled_the_pool(client, wait):
    first = client.bargain("compute", 10, duration=HOUR, agreement_id="job")
    wait(HOUR / 6)
    for book in (client.bargain, client.reserve):
        assert book("compute", 10, duration=HOUR, agreement_id="job").key == first.key
        with pytest.raises(AgreementIdInUse):
            book("compute", 10, duration=2 * HOUR, agreement_id="job")
