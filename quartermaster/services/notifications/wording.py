"""Writing one or more notices as a message for one reader."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from quartermaster.model.notices import PersonalNotice

# Characters of notices in one message. Some chat services take no more than 2,000 in all.
_MAIL_ROOM, _CHAT_ROOM = 200_000, 1_400
_DAY, _HOUR = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
# What `format_time` and `describe_span` write.
_TIMES = re.compile(rf"({_DAY})[T ]({_HOUR})(?:Z| UTC)(?: to ({_HOUR}) UTC)?")
# Mentions, links and tags in chat, written so that they look alike and do nothing.
_INERT = str.maketrans({"@": "@\u200b", "<": "\u2039", ">": "\u203a", "]": "]\u200b", "`": "'"})


@dataclass(frozen=True)
class Message:
    subject: str
    body: str


def compose(notices: Sequence[PersonalNotice], zone: str, url: str, *, is_chat: bool) -> Message:
    """Write a notice, or a digest of several. What has no room is only counted."""
    room = _CHAT_ROOM if is_chat else _MAIL_ROOM

    def plain(text: str) -> str:
        line = "".join(c if c.isprintable() else " " for c in text[: room // 2])
        # A mail reader would decode "=?" in a subject.
        return line.translate(_INERT) if is_chat else line.replace("=?", "= ?")

    entries: list[str] = []
    left = room
    for notice in notices:
        text = plain(_in_zone(notice.text, ZoneInfo(zone)))
        link = f"{url}/console/agreements/{notice.agreement_key}"
        entry = f"{plain(_heading(notice))}.\n{text}\n{link}"
        left -= len(entry)
        if entries and left < 0:
            break
        entries.append(entry)
    if rest := notices[len(entries) :]:
        entries.append(f"And {len(rest)} more ({_tally(rest)}):\n{url}/console/agreements")
    if not is_chat:
        entries.append(
            f"Times are in {zone}. To change that, or to turn notices off, run "
            "`quartermaster notices --help`."
        )
    digest = f"{len(notices)} notices ({_tally(notices)})"
    return Message(plain(digest if notices[1:] else _heading(notices[0])), "\n\n".join(entries))


def _heading(notice: PersonalNotice) -> str:
    return f'"{notice.title}" of {notice.tenant} {notice.headline}'


def _tally(notices: Sequence[PersonalNotice]) -> str:
    counts = Counter(notice.kind for notice in notices)
    return ", ".join(f"{kind}: {count}" for kind, count in counts.most_common())


def _in_zone(text: str, zone: ZoneInfo) -> str:
    def local(day: str, hour: str) -> str:
        time = datetime.fromisoformat(f"{day}T{hour}").replace(tzinfo=UTC).astimezone(zone)
        return f"{time:%a} {time.day} {time:%b %Y %H:%M %Z}"

    def rewrite(found: re.Match[str]) -> str:
        try:
            return " to ".join(local(found[1], hour) for hour in found.groups()[1:] if hour)
        except (ValueError, OverflowError):
            return found[0]

    return _TIMES.sub(rewrite, text)
