"""Cancelling an agreement that is still pending."""

from dataclasses import replace

import pytest

from quartermaster.model.accounts import Role
from quartermaster.model.agreements.agreement import Offer
from quartermaster.services.accounts.management import audit_log
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import destroy, set_termination_time, terminate
from quartermaster.services.billing.export import exporting
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, once

WAYS = {
    "terminate": lambda site, by, key, now: terminate(site, by, key, None, now),
    "destroy": destroy,
    "expire": lambda site, by, key, now: set_termination_time(site, by, key, now, now),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("by", "action"),
    [(replace(BOB, role=Role.OPERATOR), "agreement.reject"), (ALICE, "agreement.withdraw")],
)
def test_one_audit_row_names_who_cancelled_and_nothing_is_billed(site, clock, way, by, action):
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    key = create_agreement(site, ALICE, Offer((once(1),)), clock.now, may_wait=True).key
    WAYS[way](site, by, key, MONDAY + 12 * HOUR)

    rows = [(row.actor, row.action) for row in audit_log(site, 99, subject=key)]
    assert rows == [("alice", "agreement.create"), (by.name, action)]
    with exporting(site, MONDAY, MONDAY + DAY, None, MONDAY + DAY) as lines:
        assert list(lines) == []
