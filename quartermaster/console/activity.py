"""What has happened to an agreement, as sentences for its page."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from quartermaster.console.terms import quantity_in, span_of, summary_of, terms_of
from quartermaster.console.times import in_viewers_zone, when
from quartermaster.console.words import money
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.parts import Part
from quartermaster.model.time.deviations import FOR_GOOD
from quartermaster.services.agreements.activity import Activity

_HEADLINES = {
    "create": "Booked",
    "request": "Requested",
    "queue": "Put in the queue",
    "dequeue": "Found room, and left the queue",
    "lapse": "Left the queue, as no room came in time",
    "approve": "Approved",
    "reject": "Rejected",
    "withdraw": "Withdrawn",
    "change": "Changed",
    "follow": "Changed to follow its usage",
    "not_followed": "Could not follow its usage",
    "renew": "Renewed",
    "acquire": "Acquired",
    "release": "Released",
    "idle": "Found idle",
    "degraded": "Cut",
    "eased": "Cut eased",
    "restored": "Restored",
    "moved": "Moved",
    "credit": "Credited",
    "terminate": "Cancelled",
    "destroy": "Destroyed",
}
_TONES = {
    **dict.fromkeys(("create", "approve", "dequeue", "restored"), "good"),
    **dict.fromkeys(("request", "queue", "moved", "eased", "idle", "not_followed"), "warn"),
    **dict.fromkeys(("degraded", "reject", "lapse"), "bad"),
}
_TRANSFERS = {
    "payment": "Charged {}",
    "refund": "Refunded {}",
    "fee": "Charged a fee of {} for short notice",
    "escrow": "Set aside {}",
    "release": "Gave back {} of what was set aside",
    "recharge": "Recharged the budget with {}",
}
# By the action that came with the money.
_MONEY_FOR = {
    "degraded": "What is cut is not paid for.",
    **dict.fromkeys(("restored", "eased"), "What is no longer cut is paid for again."),
}
# Their detail is a reason that a person may have typed, which is never rewritten.
_WITH_REASON = ("approve", "reject", "withdraw", "terminate", "destroy")
_NAMED = 5


@dataclass(frozen=True)
class Entry:
    at: datetime
    headline: str
    by: str | None
    sentences: list[str]
    tone: str


def entry_of(activity: Activity, agreement: Agreement, currency: str | None) -> Entry:
    action = activity.action
    headline = _HEADLINES.get(action, action.replace("_", " ").capitalize())
    sentences = []
    if action == "money":
        said = [_TRANSFERS[kind].format(money(size, currency)) for kind, size in activity.transfers]
        headline = ", then ".join([said[0], *(each[0].lower() + each[1:] for each in said[1:])])
        sentences = [_MONEY_FOR[activity.detail]] if activity.detail in _MONEY_FOR else []
    elif action == "maintenance_withdrawn":
        sentences = [
            f'The maintenance of the pool "{activity.detail}" that moved it was withdrawn. '
            "It is not moved back."
        ]
    elif action == "end":
        headline = activity.detail.capitalize()
    elif activity.before and activity.after:
        sentences = ["Nothing used the occurrence under way."] if action == "release" else []
        sentences += _changes(activity.before, activity.after)
    elif activity.after:
        sentences = [summary_of(part) for part in activity.after.parts if not agreement.bid]
        sentences += [f"A bid of {money(agreement.bid)}."] if agreement.bid else []
    elif activity.detail and action != "dequeue":
        sentences = [_detail(activity, agreement)]
    return Entry(activity.at, headline, activity.by, _first_few(sentences), _TONES.get(action, ""))


def _detail(activity: Activity, agreement: Agreement) -> str:
    """Rewrite what the audit log says, in the viewer's zone and words."""
    action, text = activity.action, activity.detail
    if action == "lapse":
        return "Nothing was charged."
    if action in ("renew", "withdraw", "reject") and text.startswith("until "):
        # A renewal to a time that has passed ends a request.
        with suppress(ValueError):
            last = None if text == "until never" else datetime.fromisoformat(text[6:])
            return f"It lasts until {when(last) if last else 'it is cancelled'}."
    if action in _WITH_REASON:
        return f"Reason: {text}"
    if action == "credit":
        amount, currency, rest = text.split(" ", 2)
        return f"{money(Decimal(amount), currency)} {rest}, a guarantee that was missed."
    if len(agreement.parts) == 1:
        name = agreement.parts[0].name
        text = text.replace(f'Part "{name}"', "It").removesuffix(f" in {name}")
    cuts = re.split(r"; (?=\d)", text)
    if cuts[_NAMED + 1 :]:
        text = f"{'; '.join(cuts[:_NAMED])}; and {len(cuts) - _NAMED} more times."
    return in_viewers_zone(text if text.endswith(".") else f"{text}.")


def _changes(before: Agreement, after: Agreement) -> list[str]:
    old, new = ({part.name: part for part in each.parts} for each in (before, after))
    found = [f'Part "{name}" was dropped.' for name in old if name not in new]
    for name, part in new.items():
        if name not in old:
            found.append(f'Part "{name}" was added: {summary_of(part)}')
            continue
        said = [*_terms(old[name], part), *_occurrences(old[name], part, after.agreed_at)]
        found += (f'Part "{name}": {each}' for each in said) if len(new) > 1 else said
    return found


def _terms(old: Part, new: Part) -> Iterator[str]:
    was, now = terms_of(old), terms_of(new)
    changed = [k for k in was | now if was.get(k) != now.get(k) and k not in ("Skips", "Adds")]
    for label in changed:
        yield f"{label}: {now.get(label, 'nothing')}, instead of {was.get(label, 'nothing')}."
    if old.intervals != new.intervals and not {"Quantity", "Repeats"} & set(changed):
        yield "Its quantities over time were changed."


def _occurrences(old: Part, new: Part, at: datetime) -> Iterator[str]:
    """Yield skips, moves and restorations. A move is stored as a skip and a spike."""
    gone = [s for s in new.skips if s not in old.skips]
    back = [s for s in old.skips if s not in new.skips and s.end > at]
    dropped = [s for s in old.spikes if s not in new.spikes and s.end > at]
    freed = [*gone, *dropped]
    for spike in (s for s in new.spikes if s not in old.spikes):
        if source := next((s for s in freed if s.end - s.start == spike.end - spike.start), None):
            freed.remove(source)
            yield f"Moved the occurrence of {when(source.start)} to {when(spike.start)}."
        else:
            added = quantity_in(spike.quantity, new.pool)
            yield f"Added {added}, {span_of(spike.start, spike.end)}."
    for verb, spans in (("Skipped", freed), ("Restored", back)):
        for each in spans:
            yield f"{verb} {span_of(each.start, None if each.end == FOR_GOOD else each.end)}."


def _first_few(sentences: list[str]) -> list[str]:
    more = len(sentences) - 2 * _NAMED
    return sentences if more <= 1 else [*sentences[: 2 * _NAMED], f"And {more} more."]
