from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from threading import Barrier

import pytest

from quartermaster.model.agreements.negotiations import HoldReference
from quartermaster.model.errors import OfferUsed
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.pools import availability
from quartermaster.services.site import Site
from tests.support.bargaining import Talks
from tests.support.parts import ALICE, once

RACERS, ROUNDS = 6, 5


@pytest.mark.parametrize("offers", [1, 3], ids=["one hold", "siblings"])
def test_racing_commits_make_one_agreement(deployment, clock, offers):
    barrier = Barrier(RACERS, timeout=30)

    def commit(site, hold, offer):
        barrier.wait()
        try:
            return create_agreement(site, ALICE, offer, clock.now, hold=hold)
        except OfferUsed:
            return None

    with ExitStack() as stack, ThreadPoolExecutor(RACERS) as threads:
        # Each has its own connections and ledgers, as the processes of a server do.
        sites = [stack.enter_context(Site.open(deployment.url)) for _ in range(RACERS)]
        for day in range(ROUNDS):
            talks = Talks(sites[0], clock)
            parts = [once(4 + nth, 24 * day, 24 * day + 8) for nth in range(offers)]
            answers = [talks.ask(part)[0] for part in parts] * (RACERS // offers)
            holds = [HoldReference(talks.key, answer.id) for answer in answers]
            sent = [replace(a.offer, agreement_id=f"{day}-{n}") for n, a in enumerate(answers)]
            (winner,) = filter(None, threads.map(commit, sites, holds, sent))
            (part,) = winner.parts
            left = 10 - part.intervals[0].quantity.value
            for site in sites:
                (vacancy,) = availability(site, "compute", part.start, part.end, clock.now)
                assert vacancy.free == left
    assert len(deployment.stored()) == ROUNDS
