"""Read usage SLAs from GRUBER's tuples, one on each line."""

import re
from collections.abc import Iterator
from pathlib import Path

from quartermaster.formats.sla_files.statements import Place, StatedLimit, Statement, read_resource
from quartermaster.model.errors import InvalidSite

EXAMPLE = "[CPU, Site1, VO0, (1hour, 10%), (1minute, 40%)]"

_LONGEST = 1000
_QUOTES = re.compile("[\"'\u2018\u2019\u201c\u201d]")
_LIMITS = re.compile(r"\(([^()]*)\)(?:[,; ]*\(([^()]*)\))?")
# An interval ends in a letter, so a comma after a digit is a decimal one.
_LIMIT = re.compile(r"(.*[A-Za-z]) ?[,; ] ?([^A-Za-z,; ][^A-Za-z]*)")


def read_tuples(text: str, path: Path) -> Iterator[Statement]:
    for number, line in enumerate(text.split("\n"), start=1):
        # A spreadsheet leaves separators in an empty row.
        if re.search(r"[^\s,;\"]", rule := line.partition("#")[0]):
            place = Place(path, number)
            with place.blamed():
                yield read_tuple(rule, place)


def read_tuple(text: str, place: Place) -> Statement:
    head, bracket, limits = _normalise(text).removeprefix("[").removesuffix("]").partition("(")
    names = re.findall("[^,; ]+", head)
    if len(names) != 3 or not bracket:
        raise InvalidSite(
            f"{text.strip()!r:.80} is not a rule. Write one on each line, like {EXAMPLE}, "
            "and start any other line with #."
        )
    resource, provider, consumer = names
    epoch, burst = read_limits(bracket + limits)
    return Statement(
        place=place,
        subject=read_resource(resource),
        provider=provider,
        consumer=consumer,
        epoch=epoch,
        burst=burst,
    )


def read_limits(text: str) -> tuple[StatedLimit, StatedLimit | None]:
    if not (found := _LIMITS.fullmatch(_normalise(text))):
        raise InvalidSite(
            f"{text.strip()!r:.80} is not an epoch limit and a burst limit. "
            "Write them like (1hour, 10%), (1minute, 40%)."
        )
    return _limit(found[1]), None if found[2] is None else _limit(found[2])


def _limit(text: str) -> StatedLimit:
    if not (found := _LIMIT.fullmatch(text.strip())):
        raise InvalidSite(
            f"{text!r:.80} is not an interval and then a share. Write it like (1hour, 10%)."
        )
    return StatedLimit(found[1], found[2])


def _normalise(text: str) -> str:
    text = " ".join(_QUOTES.sub("", text).split()).strip(",;. ")
    if len(text) > _LONGEST:
        raise InvalidSite(f"A rule has at most {_LONGEST} characters. Write one on each line.")
    return text
