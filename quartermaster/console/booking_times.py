"""When a part of the booking form runs: once or each week, from pickers or as typed."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import TypeVar

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form
from quartermaster.formats.offers import build_part
from quartermaster.formats.parsing.day_rules import parse_day_rule
from quartermaster.formats.parsing.last_days import through_the_night
from quartermaster.formats.parsing.times import parse_end, parse_length, parse_moment, parse_opening
from quartermaster.formats.parsing.weekly_hours import parse_weekly_hours
from quartermaster.model.agreements.parts import Part, Term
from quartermaster.model.agreements.quantities import Quantity
from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.time.occurrences import occurrences
from quartermaster.model.time.starts import check_start
from quartermaster.model.time.text import check_ahead, format_time

Value = TypeVar("Value")

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_TYPED = ("start", "end", "length", "during")
_PICKED = ("from", "until", *WEEKDAYS, "opens", "closes", "first_day", "last_day", "endless")
TIMED = ("when", *_TYPED, *_PICKED)


@dataclass(frozen=True)
class PartFields:
    """The fields of one part, whose names end in its suffix."""

    form: Form
    suffix: str

    def __getitem__(self, name: str) -> str:
        return self.form.typed.get(name + self.suffix, "").strip()

    def optional(self, name: str, parse: Callable[[str], Value]) -> Value | None:
        return self.form.optional(name + self.suffix, parse)

    def required(self, name: str, parse: Callable[[str], Value]) -> Value | None:
        return self.form.required(name + self.suffix, parse)

    def blaming(self, name: str) -> AbstractContextManager[None]:
        return self.form.blaming(name + self.suffix)

    def blame(self, name: str, mistake: str) -> None:
        self.form.mistakes.setdefault(name + self.suffix, mistake)

    def has_mistake(self, *names: str) -> bool:
        return any(name + self.suffix in self.form.mistakes for name in names)

    def fill_in_defaults(self) -> None:
        when = "typed" if any(self[name] for name in _TYPED) else "same" if self.suffix else "once"
        for name, value in {"demand": "fixed", "when": when}.items():
            self.form.typed.setdefault(name + self.suffix, value)


def timed_part(fields: PartFields, pool: str, quantity: Quantity) -> Part | None:
    """Return the part at the times that the fields give, or None if they have a mistake."""
    read = {"weekly": _weekly, "typed": _typed}.get(fields["when"], _once)
    return read(fields, pool, quantity)


def end_after(start: datetime, text: str) -> datetime | str:
    end = parse_end(text, "The end", page_context().zone.key)
    if isinstance(end, datetime):
        check_ahead(end, "The end", page_context().now)
        if end <= start:
            raise InvalidOffer(f"The end must come after the start, {format_time(start)}.")
    return end


def as_date(text: str) -> date:
    with suppress(ValueError):
        if 1970 < (day := date.fromisoformat(text)).year < 9999:
            return day
    raise InvalidRequest("Give a date like 2040-01-02.")


def _once(fields: PartFields, pool: str, quantity: Quantity) -> Part | None:
    start = _start(fields, "from")
    end = fields.required("until", partial(end_after, start or _now()))
    if fields.has_mistake("from", "until"):
        return None
    with fields.blaming("from"):
        return _checked(_part(pool, quantity, start, end, None, None))
    return None


def _weekly(fields: PartFields, pool: str, quantity: Quantity) -> Part | None:
    zone, now = page_context().zone, _now()
    if not (days := [day for day in WEEKDAYS if fields[day]]):
        fields.blame("days", "Choose at least one day.")
    opens, closes = fields.required("opens", _clock), fields.required("closes", _clock)
    first = fields.optional("first_day", as_date)
    last = None if fields["endless"] else fields.required("last_day", as_date)
    if last and last < max(first or date.min, now.astimezone(zone).date()):
        fields.blame("last_day", "Give a day that is neither past nor before the first.")
    if fields.has_mistake("days", "opens", "closes", "first_day", "last_day"):
        return None
    # With am or pm, hours that end no later than they begin run overnight.
    hours = f"{','.join(days)} {opens}-{closes}"
    with fields.blaming("days"):
        start = parse_moment(str(first), "The first day", zone.key) if first else None
        end = parse_end(str(last + timedelta(days=1)) if last else "never", "The end", zone.key)
        start = start if start and start > now else None
        return _checked(through_the_night(_part(pool, quantity, start, end, None, hours)))
    return None


def _typed(fields: PartFields, pool: str, quantity: Quantity) -> Part | None:
    start, hours = _start(fields, "start"), fields["during"]
    end = fields.optional("end", partial(end_after, start or _now()))
    length = fields.optional("length", partial(parse_length, field="The length"))
    if length is not None and length.total_seconds() <= 0:
        fields.blame("length", "Give a length above 0.")
    if (end is None) == (length is None) and not fields.has_mistake("length"):
        fields.blame("end", "Give either an end or a length" + (", not both." if end else "."))
    rule = fields.optional("during", parse_day_rule)
    if not (rule or fields.has_mistake("during")):
        fields.optional("during", partial(parse_weekly_hours, quantity=quantity))
    if fields.has_mistake(*_TYPED):
        return None
    with fields.blaming("end" if end else "length"):
        part = _part(pool, quantity, start, end, length, None if rule else hours)
        with fields.blaming("during"):
            if rule:
                part = rule.series(replace(part, time_zone=page_context().zone.key), _now())
            with fields.blaming("start"):
                _check_start(part)
            if not fields.has_mistake("start"):
                return _checked(part)
    return None


def _start(fields: PartFields, name: str) -> datetime | None:
    """Return the start, or None for now."""
    zone = page_context().zone.key
    start = fields.optional(name, partial(parse_opening, field="The start", time_zone=zone))
    return start if isinstance(start, datetime) else None


def _part(
    pool: str,
    quantity: Quantity,
    start: datetime | None,
    end: datetime | str | None,
    length: timedelta | None,
    hours: str | None,
) -> Part:
    recurrence, levels = parse_weekly_hours(hours, quantity) if hours else (None, None)
    part = build_part(
        pool,
        None if hours else quantity,
        start=start or _now(),
        end=end,
        duration=length,
        recurrence=recurrence,
        intervals=levels,
        time_zone=page_context().zone.key if hours else None,
    )
    from_now = () if start else (Term.START,) if end else (Term.START, Term.END)
    return replace(part, partial_first=bool(hours), from_now=from_now)


def _check_start(part: Part) -> None:
    check_start(part, page_context().now, lambda: False)
    if part.end and part.end <= page_context().now:
        raise InvalidOffer("With this start and length, it would be over already.")


def _checked(part: Part) -> Part:
    _check_start(part)
    if next(occurrences(part, page_context().now), None) is None:
        raise InvalidOffer("None of these hours lies between the start and the end.")
    return part


def _clock(text: str) -> str:
    try:
        clock = time.fromisoformat(text)
    except ValueError:
        raise InvalidRequest("Give a time of day like 09:00.") from None
    return f"{clock.hour % 12 or 12}:{clock.minute:02}{'am' if clock.hour < 12 else 'pm'}"


def _now() -> datetime:
    return page_context().now.replace(microsecond=0)
