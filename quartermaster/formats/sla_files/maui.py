"""The fair-share lines of a maui.cfg."""

import re
from collections.abc import Iterator
from pathlib import Path

from quartermaster.formats.sla_files.statements import (
    Notify,
    Place,
    Resource,
    StatedLimit,
    Statement,
)
from quartermaster.model.errors import InvalidSite
from quartermaster.model.sharing import Policy

# Maui's own, for a file that sets neither.
_INTERVAL_SECONDS, _DEPTH = 12 * 3600, 8
# As in Maui, + is a floor, - a ceiling and % a cap. GRUBER's papers read + and - the other way.
_POLICIES = {"": Policy.EXTENSIBLE, "+": Policy.EXTENSIBLE, "-": Policy.FIXED, "%": Policy.FIXED}
_PLAIN = str.maketrans("\u2212\u2013", "--", "\"'")

_SETTING = re.compile(r"(FSINTERVAL|FSDEPTH)\b[ =]*(.*)", re.IGNORECASE)
_CREDENTIAL = re.compile(r"(USER|GROUP|ACCOUNT|QOS|CLASS)CFG ?\[([^\]]*)\](.*)", re.IGNORECASE)
_TARGET = re.compile(r"\bFSTARGET\b ?=? ?([^ =]*(?: [-+%^]{1,2}(?!\S)){0,2})", re.IGNORECASE)
_PERCENTAGE = re.compile(r"(\d+(?:[.,]\d*)?|\.\d+) ?(?:% ?(?=[-+]))?([-+%]?)")
_CLOCK = re.compile(r"\d{1,9}(:\d{1,9}){0,3}")


def is_maui(text: str) -> bool:
    return any(_SETTING.match(line) or _CREDENTIAL.match(line) for _, line in _lines(text))


def read_maui(text: str, path: Path, notify: Notify) -> list[Statement]:
    seconds, depth = _INTERVAL_SECONDS, _DEPTH
    targets = []
    for number, line in _lines(text):
        place = Place(path, number)
        with place.blamed():
            if not (setting := _SETTING.fullmatch(line)):
                targets += [(place, *target) for target in _targets(line, place, notify)]
            elif setting[1].upper() == "FSDEPTH":
                depth = _depth(setting[2])
            else:
                seconds = _seconds(setting[2])
    return [
        Statement(
            place=place,
            subject=Resource.CPU,
            consumer=name,
            policy=policy,
            epoch=StatedLimit(f"{seconds * depth}s", share),
        )
        for place, name, share, policy in targets
    ]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield numbered lines without comments. One that ends in a backslash is joined to the next."""
    words: list[str] = []
    first = 1
    for number, line in enumerate(f"{text}\n".split("\n"), start=1):
        content = line.partition("#")[0].rstrip()
        words += content.removesuffix("\\").split()
        if not content.endswith("\\"):
            yield first, " ".join(words)
            words, first = [], number + 1


def _targets(line: str, place: Place, notify: Notify) -> Iterator[tuple[str, str, Policy]]:
    for target in _TARGET.findall(line.translate(_PLAIN)):
        if not (credential := _CREDENTIAL.match(line)):
            raise InvalidSite("This target has no owner. Write it like GROUPCFG[vo0] FSTARGET=15.")
        kind, name = credential[1].upper(), credential[2].strip()
        if kind in ("QOS", "CLASS") or name.upper() == "DEFAULT":
            notify(f"{place} is passed over: only a named group, account or user has a share here.")
        elif found := _PERCENTAGE.fullmatch(target):
            # Maui takes a target of 0 for none.
            if float(found[1].replace(",", ".")) or _POLICIES[found[2]] is Policy.FIXED:
                yield name, f"{found[1]}%", _POLICIES[found[2]]
        else:
            raise InvalidSite(
                f"FSTARGET {target!r:.80} is not a percentage. Write 15.0 for a target, 15.0+ for "
                "a floor or 15.0- for a ceiling. For an absolute cap, write a quota."
            )


def _depth(text: str) -> int:
    if not re.fullmatch(r"0*[1-9]\d{0,5}", text):
        raise InvalidSite(f"FSDEPTH {text!r:.80} is not a count of intervals. Write it like 7.")
    return int(text)


def _seconds(text: str) -> int:
    fields = map(int, reversed(text.split(":"))) if _CLOCK.fullmatch(text) else ()
    if seconds := sum(n * size for n, size in zip(fields, (1, 60, 3600, 86400), strict=False)):
        return seconds
    raise InvalidSite(
        f"FSINTERVAL {text!r:.80} is not a length of time. Write [[[DD:]HH:]MM:]SS, like 24:00:00."
    )
