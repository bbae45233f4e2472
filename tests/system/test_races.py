from collections import Counter
from itertools import chain

import pytest

from tests.system.tenants import book, offer_of, race

CLIENTS = 8


@pytest.fixture
def urls(deployment):
    """Two servers with two processes each, on one database."""
    with deployment.server(workers=2) as first, deployment.server(workers=2) as second:
        yield [first.url, second.url]


def test_200_racing_offers_for_10_nodes_admit_exactly_10(deployment, urls):
    offers = [[offer_of(1, f"{client}-{n}") for n in range(25)] for client in range(CLIENTS)]
    outcomes = list(chain(*race(urls, offers)))
    assert Counter(code for code, _ in outcomes) == {"admitted": 10, "NoCapacity": 190}
    assert {key for code, key in outcomes if code == "admitted"} == set(deployment.stored())


def test_each_race_for_a_whole_pool_has_one_winner(deployment, urls):
    # Above, only the tenth node is fought over. Here every round is a fight.
    offers = [
        [offer_of(10, f"{client}-{day}", day) for day in range(25)] for client in range(CLIENTS)
    ]
    for one_day in zip(*race(urls, offers), strict=True):
        assert Counter(code for code, _ in one_day) == {"admitted": 1, "NoCapacity": CLIENTS - 1}
    assert len(deployment.stored()) == 25


def test_racing_retries_of_one_offer_book_once(deployment, urls):
    offers = [offer_of(4, f"retried-{day}", day) for day in range(10)]
    first, *others = race(urls, [offers] * CLIENTS)
    assert others == [first] * (CLIENTS - 1)
    assert sorted(first) == [("admitted", key) for key in sorted(deployment.stored())]
    for day in range(10):
        assert book(urls[day % 2], offer_of(6, f"rest-{day}", day))[0] == "admitted"
