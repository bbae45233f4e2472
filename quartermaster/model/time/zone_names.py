"""Checking a time zone's name, and suggesting the one that was meant."""

import re
from difflib import get_close_matches
from functools import cache
from zoneinfo import available_timezones

from quartermaster.model.errors import InvalidOffer

# Only abbreviations with one meaning: CST, IST and BST each have several.
_ABBREVIATIONS = {
    "America/Los_Angeles": ("pt", "pst", "pdt"),
    "America/Denver": ("mt", "mdt"),
    "America/New_York": ("et", "edt"),
    "Europe/Berlin": ("cest",),
    "Asia/Tokyo": ("jst",),
}
# A slip of a letter or two. With less, Beijing would be taken for Beirut.
_LEAST_LIKENESS = 0.82


@cache
def zone_names() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime"})


def check_zone(name: str) -> None:
    if name != "UTC" and name not in zone_names():
        raise InvalidOffer(
            f'The timeZone "{name[:80]}" is unknown. Use an IANA name such as Europe/Berlin.'
            + _hint(name[:80].strip().lower().replace(" ", "_"))
        )


def _hint(typed: str) -> str:
    """Suggest the zone that was meant, or nothing: a zone with a like name has other hours."""
    if offset := re.fullmatch(r"(?:gmt|utc)?_?([-+])(\d\d?)(?::?00)?", typed):
        fixed = f"Etc/GMT{'-' if offset[1] == '+' else '+'}{int(offset[2])}"
        known = fixed in zone_names()
        return f' That offset, with no summer time, is "{fixed}": the sign is reversed.' * known
    spellings = {word: zone for zone, words in _ABBREVIATIONS.items() for word in words}
    cities = {zone.rpartition("/")[2].lower(): zone for zone in sorted(zone_names()) if "/" in zone}
    meant = (cities | spellings | {zone.lower(): zone for zone in zone_names()}).get(typed)
    city = typed.rpartition("/")[2]
    if meant is None and len(city) > 4 and not re.search(r"\d", city):
        close = get_close_matches(city, cities, 1, _LEAST_LIKENESS)
        meant = cities[close[0]] if close else None
    return f' Did you mean "{meant}"?' if meant else ""
