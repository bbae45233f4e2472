"""A length that counts from now, at a peer."""

from dataclasses import replace

import pytest

from quartermaster.model.agreements.constraints import Constraints
from tests.support.brokering import COMPUTE, STORAGE
from tests.support.parts import HOUR, MINUTE


@pytest.mark.parametrize("way", ["reserve", "bargain"])
def test_an_hour_from_now_is_booked_whole_at_a_peer_and_only_once(grid, clock, way):
    north = grid.site(replace(COMPUTE, constraints=Constraints(min_length=HOUR)))
    book = getattr(grid.site(STORAGE).link({"north": north}).client(), way)
    first = book("compute", 4, duration=HOUR, agreement_id="job").read()
    assert [(part.start, part.end) for part in first.parts] == [(clock.now, clock.now + HOUR)]
    clock.advance(MINUTE)
    assert book("compute", 4, duration=HOUR, agreement_id="job").key == first.key
    assert len(north.live()) == 1
