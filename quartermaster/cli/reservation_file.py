"""An offer as a tenant writes it. The flags of `reserve` fill the same sections as a file."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from quartermaster.cli.files import Section, read_file
from quartermaster.cli.quantity_text import parse_quantity
from quartermaster.cli.time_text import parse_length, parse_moment
from quartermaster.cli.weekly_hours import parse_weekly_hours
from quartermaster.client.offers import build_part
from quartermaster.model.agreements import Offer
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.parts import Part
from quartermaster.model.quantities import Quantity

# A TOML number or time is read like the same thing typed after a flag.
Typed = Annotated[str, BeforeValidator(str)]


class IntervalSection(Section):
    offset: Typed
    quantity: Typed


class PartSection(Section):
    pool: str
    quantity: Typed | None = None
    start: Typed | None = None
    end: Typed | None = None
    duration: Typed | None = None
    during: str | None = None
    time_zone: str | None = None
    recurrence: str | None = None
    intervals: list[IntervalSection] | None = None
    group: str | None = None

    def part(self) -> Part:
        quantity = None if self.quantity is None else parse_quantity(self.quantity)
        recurrence, intervals = self.recurrence, self._intervals()
        if self.during is not None:
            if quantity is None or recurrence or intervals is not None:
                raise InvalidOffer('"during" takes a quantity, and no recurrence or intervals.')
            recurrence, intervals = parse_weekly_hours(self.during, quantity)
            quantity = None
        never = self.end is not None and self.end.strip().lower() in ("never", "infinity")
        start = None if self.start is None else parse_moment(self.start, "start", self.time_zone)
        end = None if never or self.end is None else parse_moment(self.end, "end", self.time_zone)
        return build_part(
            self.pool,
            quantity,
            start=start,
            end="never" if never else end,
            duration=None if self.duration is None else parse_length(self.duration, "duration"),
            recurrence=recurrence,
            time_zone=self.time_zone,
            intervals=intervals,
            group=self.group,
        )

    def _intervals(self) -> dict[timedelta, Quantity] | None:
        if self.intervals is None:
            return None
        levels = {}
        for interval in self.intervals:
            if (offset := parse_length(interval.offset, "offset")) in levels:
                raise InvalidOffer(
                    f"The offset {interval.offset} comes twice. Give each offset one quantity."
                )
            levels[offset] = parse_quantity(interval.quantity)
        return levels


class ReservationFile(Section):
    id: str | None = None
    name: str | None = None
    parts: dict[str, PartSection]


def read_offer(path: Path) -> Offer:
    file = read_file(path, ReservationFile, InvalidOffer)
    parts = []
    for name, section in file.parts.items():
        try:
            parts.append(replace(section.part(), name=name))
        except InvalidOffer as error:
            raise InvalidOffer(f"{path}: parts.{name}: {error}") from None
    return Offer(tuple(parts), agreement_id=file.id, name=file.name)
