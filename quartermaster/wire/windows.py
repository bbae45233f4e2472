"""arp:AllocationTimeConstraint, of OGF's advance-reservation profile."""

import re
from datetime import UTC, datetime, timedelta

from quartermaster.model.errors import InvalidOffer
from quartermaster.wire.elements import Element, local_name, read_time, tag_of
from quartermaster.wire.namespaces import ARP

# A start in the past means now, and this one reads the same when an offer is sent again.
_AT_ONCE = datetime(1970, 1, 1, tzinfo=UTC)
_START, _END, _DURATION = ARP("StartTime"), ARP("EndTime"), ARP("Duration")


def read_window(element: Element) -> tuple[datetime, datetime | None, timedelta | None]:
    """The earliest start, the latest end, and the length that is wanted between them."""
    unused = {_START, _END, _DURATION}
    for field in element:
        if field.tag not in unused:
            raise InvalidOffer(
                f"{local_name(field)} is unknown or a duplicate. An AllocationTimeConstraint "
                f"takes one StartTime, EndTime and Duration, in the namespace {ARP.uri}."
            )
        unused.remove(tag_of(field))
    if {_END, _DURATION} <= unused:
        raise InvalidOffer("An AllocationTimeConstraint needs an EndTime or a Duration. Add one.")
    return (
        _AT_ONCE if _START in unused else read_time(element, _START),
        None if _END in unused else read_time(element, _END),
        None if _DURATION in unused else _read_seconds(element.findtext(_DURATION, "").strip()),
    )


def _read_seconds(text: str) -> timedelta:
    if not re.fullmatch(r"\+?[0-9]{1,10}", text) or not 0 < int(text) < 2**31:
        raise InvalidOffer(
            f'Duration "{text[:80]}" is not a count of seconds from 1 to {2**31 - 1}. '
            "Write 4 hours as 14400."
        )
    return timedelta(seconds=int(text))
