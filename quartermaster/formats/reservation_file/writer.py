"""Parts as the text of a reservation file."""

import json
from datetime import timedelta

from quartermaster.formats.parsing.quantities import format_quantity
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.time.deviations import Trend
from quartermaster.model.time.text import format_duration, format_time
from quartermaster.model.units import format_amount


def part_text(part: Part) -> str:
    first, *others = part.intervals
    recurs = part.recurrence is not Recurrence.NONE
    steady = not (recurs or others or first.offset)
    intervals = [
        {"offset": _offset(interval.offset), "quantity": format_quantity(interval.quantity)}
        for interval in part.intervals
    ]
    spikes = [
        {"start": format_time(spike.start), "end": format_time(spike.end)}
        | {"quantity": format_quantity(spike.quantity)}
        for spike in part.spikes
    ]
    keys = {
        "pool": part.pool,
        "kind": part.kind,
        "requires": [str(requirement) for requirement in part.requires],
        "each": {dimension: format_quantity(share) for dimension, share in part.each.items()},
        "group": part.group,
        "fixed": list(part.fixed),
        "start": format_time(part.start),
        "end": format_time(part.end) if part.end else "never",
        "time_zone": part.time_zone,
        "trend": part.trend and _trend(part.trend),
        "follow": part.follow and format_quantity(part.follow.ceiling),
        "quantity": steady and format_quantity(first.quantity),
        "recurrence": recurs and part.recurrence.lower(),
        "intervals": not steady and intervals,
        "skips": [{"start": format_time(s.start), "end": format_time(s.end)} for s in part.skips],
        "spikes": spikes,
    }
    lines = (f"{key} = {_toml(value)}\n" for key, value in keys.items() if value)
    return f"[parts.{_toml(part.name)}]\n{''.join(lines)}"


def _offset(offset: timedelta) -> str:
    hours, rest = divmod(offset, timedelta(hours=1))
    return format_duration(offset) if rest else f"{hours // 24}d{hours % 24}h".removeprefix("0d")


def _trend(trend: Trend) -> str:
    until = f" until {format_time(trend.until)}" if trend.until else ""
    return f"{format_amount(round(100 * trend.per_month, 4))}%{until}"


def _toml(value: object) -> str:
    match value:
        case list():
            return "[\n" + "".join(f"  {_toml(item)},\n" for item in value) + "]"
        case dict():
            pairs = (f"{_key(key)} = {_toml(item)}" for key, item in value.items())
            return f"{{ {', '.join(pairs)} }}"
        case _:
            # A JSON string is a TOML one, since a part's words hold no control characters.
            return json.dumps(value, ensure_ascii=False)


def _key(name: str) -> str:
    return name if name.isascii() and name.isalnum() else _toml(name)
