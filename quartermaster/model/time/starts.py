"""Refusing a typed start that has passed. In SOAP such a start means now."""

from collections.abc import Callable
from datetime import datetime, timedelta

from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.text import format_time

# For one who types the present minute, and takes a moment to send it.
_GRACE = timedelta(minutes=5)


def check_not_passed(
    start: datetime, now: datetime, is_repeat: Callable[[], bool] = lambda: False
) -> None:
    """Refuse a start that has passed, unless the request was booked before and comes again."""
    if start < now - _GRACE and not is_repeat():
        raise InvalidOffer(f"The start has passed: {format_time(start)}. Give a later one, or now.")


def check_start(part: Part, now: datetime, is_repeat: Callable[[], bool]) -> None:
    """Check a part whose times count from its start. A window or a calendar may have begun."""
    counts_from_start = part.recurrence in (Recurrence.NONE, Recurrence.PERIODIC)
    if counts_from_start and not (part.from_now or part.duration):
        check_not_passed(part.start, now, is_repeat)
