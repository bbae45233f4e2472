"""A delivery keeps its burst on the wire, and one without a burst can still be read."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from quartermaster.model.delivery.bursts import AllowanceLeft
from quartermaster.model.delivery.status import Delivery
from quartermaster.wire.agreement.delivery import read_delivery, write_delivery
from quartermaster.wire.namespaces import QMG
from quartermaster.wire.validation import check_message

PLAIN = Delivery(
    part="main", enforced=True, state="Ready", floor=2, peak=8, acquired=3, delivered=5, units="GB"
)
BURSTING = replace(
    PLAIN,
    demand=7,
    assured=4,
    best_effort=1,
    allowance=(AllowanceLeft(4, timedelta(hours=33)), AllowanceLeft(8, timedelta(0))),
    reclaim_at=datetime(2040, 1, 2, tzinfo=UTC),
)


def test_a_burst_is_valid_and_read_as_it_was_written():
    element = write_delivery(BURSTING)
    check_message(element)
    assert read_delivery(element) == BURSTING


def test_a_peer_that_keeps_no_allowances_assures_the_floor():
    element = write_delivery(BURSTING)
    element.remove(element.find(QMG("Burst")))
    assert read_delivery(element) == replace(PLAIN, demand=5, assured=2)
