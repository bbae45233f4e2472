import pytest

from quartermaster.agreements.booking import create_agreement
from quartermaster.model.agreements import Offer
from tests.support.parts import ALICE


@pytest.fixture
def book(site, clock):
    def book(*parts, by=ALICE, at=site, **offer):
        return create_agreement(at, by, Offer(parts, **offer), clock.now)

    return book
