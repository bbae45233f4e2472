"""Resource shapes for one job, and the offer that asks for any one of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import Choice, Option
from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.text import in_utc, parse_time


@dataclass(frozen=True)
class Shape:
    """A quantity and a duration that can run a job. `duration` includes any margin."""

    quantity: Constant
    duration: timedelta
    # What each unit also takes: {"memory": Constant(4, units="GiB")}.
    each: Mapping[str, Constant] = field(default_factory=dict, hash=False)
    # For the user: how the expert got there, and what is in doubt.
    note: str = ""

    def __post_init__(self) -> None:
        rules = {
            "a quantity that is a Constant above zero": (
                isinstance(self.quantity, Constant) and self.quantity.value > 0
            ),
            "a duration that is a timedelta above zero": (
                isinstance(self.duration, timedelta) and self.duration > timedelta(0)
            ),
            "a Constant for each name in `each`": all(
                isinstance(name, str) and isinstance(share, Constant)
                for name, share in self.each.items()
            ),
            "a note that is text": isinstance(self.note, str),
        }
        for rule, holds in rules.items():
            if not holds:
                raise TypeError(f"A shape needs {rule}.")


def window(start: datetime | str | None, by: datetime | str) -> tuple[datetime, datetime]:
    """Return the earliest start, which is now by default, and the deadline."""
    opens = datetime.now(UTC).replace(microsecond=0) if start is None else _time(start, "start")
    if (closes := _time(by, "by")) <= opens:
        raise InvalidOffer(
            f"The deadline {closes:%Y-%m-%d %H:%M} UTC is not after the earliest start, "
            f"{opens:%Y-%m-%d %H:%M} UTC. Give a later one."
        )
    return opens, closes


def _time(time: datetime | str, name: str) -> datetime:
    return parse_time(time, name) if isinstance(time, str) else in_utc(time, name)


def offer_for(
    shapes: Sequence[Shape], pool: str, *, by: datetime | str, start: datetime | str | None = None
) -> Offer:
    """Build an offer for the first shape that can end by the deadline, as early as it fits."""
    opens, closes = window(start, by)
    parts = tuple(
        Part(
            pool=pool,
            start=opens,
            end=closes,
            duration=shape.duration,
            intervals=(Interval(timedelta(0), shape.quantity),),
            each=shape.each,
        )
        for shape in shapes
        # The deadline may have come too near for one since the advice was given.
        if shape.duration <= closes - opens
    )
    if not parts:
        raise InvalidOffer("None of the shapes can end by the deadline. Give a later one.")
    if len(parts) == 1:
        return Offer(parts)
    return Offer((), choices=(Choice("ExactlyOne", tuple(Option((part,)) for part in parts)),))


def length_text(length: timedelta) -> str:
    """Format a duration to the nearest minute, as the commands read it: `1d 2h 30m`."""
    hours, minutes = divmod(round(length / timedelta(minutes=1)), 60)
    counts = zip((*divmod(hours, 24), minutes), "dhm", strict=True)
    return " ".join(f"{count}{unit}" for count, unit in counts if count) or f"{length.seconds}s"
