"""Only a pick that says so takes less than was asked for."""

import pytest

from quartermaster.client import Client, Leeway, NoCapacity, best_ranked, cheapest, earliest
from tests.support import PASSWORD

ASK = "reserve --pool compute --quantity 4 --start 2040-01-02T09:00Z --duration 6h"


@pytest.fixture(autouse=True)
def _two_free_until_half_past_nine(run, alice):
    run("reserve --pool compute --quantity 8 --start 2040-01-01T00:00Z --end 2040-01-02T09:30Z")


def shape(terms):
    [part] = terms["parts"]
    return part["intervals"][0]["quantity"]["value"], part["start"][11:16]


@pytest.mark.parametrize("pick", ["best", "cheapest", "earliest"])
def test_a_pick_takes_the_whole_quantity_later_or_nothing(run, pick):
    assert "use --pick largest" in run(f"{ASK} --fixed start --pick {pick}", status=1)
    assert shape(run(f"{ASK} --pick {pick} --json")) == (4, "09:30")


def test_largest_takes_less_if_it_must(run):
    assert shape(run(f"{ASK} --fixed start --pick largest --json")) == (2, "09:00")


def test_a_strategy_takes_less_only_with_leave(server):
    terms = {"start": "2040-01-02T09:00Z", "duration": "PT6H", "fixed": "start"}
    with Client(server, "alice", PASSWORD) as client:
        for options in ({}, *({"strategy": each} for each in (best_ranked, cheapest, earliest))):
            with pytest.raises(NoCapacity):
                client.bargain("compute", 4, **terms, **options)
        booking = client.bargain("compute", 4, **terms, leeway=Leeway(min_quantity=2))
        assert booking.read().parts[0].intervals[0].quantity.value == 2
