"""Series that a peer spells out."""

from dataclasses import replace

from quartermaster.model.time.occurrences import occurrences
from tests.support.brokering import COMPUTE
from tests.support.parts import DAY, HOUR, daily


def test_a_month_end_and_a_night_are_booked_and_changed_as_meant(grid):
    alice = grid.site().link({"north": grid.site(COMPUTE)}).client()
    month_end = replace(daily(4, 27 * 24, 30 * 24, days=60), recurrence="MONTHLY")
    for part, length in ((month_end, DAY), (daily(4, 22, 30, days=3), 8 * HOUR)):
        first = next(occurrences(alice.reserve([part]).change(quantity=3).parts[0]))
        assert (first.end - first.start, first.quantity.value) == (length, 3)
