import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.pools import availability
from tests.support.bargaining import Talks
from tests.support.parts import ALICE, HOUR, MONDAY


@pytest.fixture
def book(site, clock):
    def book(*parts, by=ALICE, at=site, **offer):
        return create_agreement(at, by, Offer(parts, **offer), clock.now)

    return book


@pytest.fixture
def talks(site, clock):
    return lambda **options: Talks(site, clock, **options)


@pytest.fixture
def free(site, clock):
    """The nodes that are free in each stretch between two hours counted from MONDAY."""

    def free(start=0, end=24):
        span = MONDAY + start * HOUR, MONDAY + end * HOUR
        return [vacancy.free for vacancy in availability(site, "compute", *span, clock.now)]

    return free
