"""What a server's ledger does when another process applies a new definition of its pool."""

from dataclasses import replace

import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Pool
from quartermaster.services import ledger_cache
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from tests.support.parts import ALICE, once

POOL = Pool("compute", 50, "nodes")


@pytest.fixture
def apply(any_site, site_url, clock):
    apply_pools(any_site, [POOL], clock.now)
    create_agreement(any_site, ALICE, Offer((once(40),)), clock.now)

    def run(**changes):
        with Site.open(site_url) as command:
            apply_pools(command, [replace(POOL, **changes)], clock.now)

    return run


@pytest.fixture
def room(any_site, clock, monkeypatch):
    """Say what room a refused booking finds, and fail if that loads a ledger."""

    def ask():
        monkeypatch.delattr(ledger_cache.CachedLedger, "_load")
        with pytest.raises(NoCapacity) as refusal:
            create_agreement(any_site, ALICE, Offer((once(1000),)), clock.now)
        return refusal.value.shortfall.largest_fit

    return ask


def test_a_resize_loads_nothing(apply, room):
    apply(capacity=60, description="Larger")
    assert room() == 20


def test_a_refused_resize_leaves_the_capacity(apply, room, any_site, clock):
    with pytest.raises(InvalidSite):
        apply_pools(any_site, [replace(POOL, capacity=35)], clock.now)
    assert room() == 10


def test_another_change_is_loaded_ahead_of_the_next_booking(apply, room, any_site, clock):
    apply(capacity=500, assurance=0.9)
    any_site.reload_redefined(clock.now)
    assert room() == 460
