from zoneinfo import ZoneInfo

import pytest
from flask import Flask, g

from quartermaster.console.times import in_viewers_zone
from quartermaster.model.time.text import describe_span, format_time
from tests.support.parts import HOUR, MONDAY


@pytest.mark.parametrize(
    ("sentence", "shown"),
    [
        (f"It is {format_time(MONDAY)}.", "It is 2027-02-01 09:00."),
        (describe_span(MONDAY, None), "from Mon 1 Feb 2027, 09:00 on"),
        (
            describe_span(MONDAY, MONDAY + 16 * HOUR),
            "from Mon 1 Feb 2027, 09:00 to Tue 2 Feb 2027, 01:00",
        ),
        (
            describe_span(MONDAY - HOUR, MONDAY),
            "from Mon 1 Feb 2027, 08:00 to Mon 1 Feb 2027, 09:00",
        ),
        ('Part "2027-02-01T00:00:00Z" ends.', None),
        ("9999-12-31T23:00:00Z, 2027-13-01T00:00:00Z", None),
    ],
)
def test_the_sites_own_times_are_put_on_the_viewers_clock_and_nothing_else(sentence, shown):
    with Flask(__name__).app_context():
        g.zone = ZoneInfo("Asia/Tokyo")
        assert in_viewers_zone(sentence) == (shown or sentence)
