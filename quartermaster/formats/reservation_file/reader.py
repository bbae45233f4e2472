"""Read a reservation file into an offer. The flags of `reserve` fill the same sections."""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import Field

from quartermaster.formats.offers import build_part, with_guarantees
from quartermaster.formats.parsing.day_rules import parse_day_rule
from quartermaster.formats.parsing.occurrences import parse_trend
from quartermaster.formats.parsing.quantities import parse_ceiling, parse_quantity
from quartermaster.formats.parsing.times import parse_end, parse_length, parse_moment, parse_opening
from quartermaster.formats.parsing.weekly_hours import parse_weekly_hours
from quartermaster.formats.reservation_file.guarantees import GuaranteeSection
from quartermaster.formats.toml import Section, Typed, Words, read_file
from quartermaster.formats.values import PreferenceTerms, Time, with_budget, with_preference
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import Choice, Option
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant, Quantity
from quartermaster.model.agreements.requirements import ZoneRule
from quartermaster.model.errors import InvalidOffer, did_you_mean
from quartermaster.model.time.deviations import Skip


class SpikeSection(Section):
    start: Typed
    end: Typed
    quantity: Typed

    def spike(self, time_zone: str | None) -> tuple[Time, Time, Quantity]:
        start, end = (parse_moment(time, "spike", time_zone) for time in (self.start, self.end))
        return start, end, parse_quantity(self.quantity)


class SkipSection(Section):
    start: Typed
    end: Typed

    def skip(self, time_zone: str | None) -> Skip:
        return Skip(*(parse_moment(time, "skip", time_zone) for time in (self.start, self.end)))


class IntervalSection(Section):
    offset: Typed
    quantity: Typed


class PartSection(Section):
    pool: str | None = None
    quantity: Typed | None = None
    start: Typed | None = None
    end: Typed | None = None
    duration: Typed | None = None
    during: str | None = None
    time_zone: str | None = None
    recurrence: str | None = None
    intervals: list[IntervalSection] | None = None
    group: str | None = None
    between: list[Typed] | None = None
    kind: str | None = None
    requires: Words = Field(default=[])
    each: dict[str, Typed] = Field(default={})
    trend: Typed | None = None
    skips: list[SkipSection] = Field(default=[])
    spikes: list[SpikeSection] = Field(default=[])
    fixed: Words = Field(default=[])
    optional: bool = False
    follow: Typed | None = None

    def part(self) -> Part:
        quantity = None if self.quantity is None else parse_quantity(self.quantity)
        recurrence, intervals = self.recurrence, self._intervals()
        if self.during is not None:
            if quantity is None or recurrence or intervals is not None:
                raise InvalidOffer('"during" takes a quantity, and no recurrence or intervals.')
            if rule := parse_day_rule(self.during):
                ends = rule.has_end and self.end is None and self.duration is None
                span = self.model_copy(
                    update={"during": None, "end": "never" if ends else self.end}
                )
                return rule.series(span.part(), datetime.now(UTC))
            recurrence, intervals = parse_weekly_hours(self.during, quantity)
            quantity = None
        zone = self.time_zone
        part = build_part(
            self.pool,
            quantity,
            start=None if self.start is None else parse_opening(self.start, "start", zone),
            end=None if self.end is None else parse_end(self.end, "end", zone),
            duration=None if self.duration is None else parse_length(self.duration, "duration"),
            recurrence=recurrence,
            time_zone=zone,
            intervals=intervals,
            group=self.group,
            between=self._window(),
            kind=self.kind,
            requires=self.requires,
            each={dimension: _share(dimension, text) for dimension, text in self.each.items()},
            trend=None if self.trend is None else parse_trend(self.trend, zone),
            spikes=[section.spike(zone) for section in self.spikes],
            fixed=self.fixed,
            optional=self.optional,
            follow=None if self.follow is None else parse_ceiling(self.follow),
        )
        part = replace(part, skips=tuple(section.skip(zone) for section in self.skips))
        return part if self.during is None else replace(part, partial_first=True)

    def _window(self) -> tuple[Time, Time] | None:
        if self.between is None:
            return None
        if len(self.between) != 2:
            raise InvalidOffer('"between" takes two times: the earliest start and the latest end.')
        opens, closes = self.between
        zone = self.time_zone
        return parse_opening(opens, "between", zone), parse_end(closes, "between", zone)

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


def _share(dimension: str, text: str) -> Constant:
    if not isinstance(share := parse_quantity(text), Constant):
        raise InvalidOffer(f'each.{dimension} must be one amount, like "4 GiB".')
    return share


class ZoneSection(Section):
    same: list[str] | None = None
    different: list[str] | None = None

    def rule(self, parts: Collection[str]) -> ZoneRule:
        if (self.same is None) == (self.different is None):
            raise InvalidOffer('Give each [[zones]] either "same" or "different".')
        names = _known(self.same or self.different or [], parts)
        return ZoneRule("same" if self.same else "different", names)


class ChoiceSection(Section):
    exactly_one: list[Words] | None = None
    one_or_more: list[Words] | None = None

    def choice(self, parts: dict[str, Part]) -> Choice:
        if (self.exactly_one is None) == (self.one_or_more is None):
            raise InvalidOffer('Give each [[choices]] either "exactly_one" or "one_or_more".')
        options = (
            Option(tuple(parts[name] for name in _known(names, parts)))
            for names in self.exactly_one or self.one_or_more or []
        )
        return Choice("ExactlyOne" if self.one_or_more is None else "OneOrMore", tuple(options))


def _known(names: list[str], parts: Collection[str]) -> tuple[str, ...]:
    for name in names:
        if name not in parts:
            raise InvalidOffer(f"There is no [parts.{name}].{did_you_mean(name, parts)}")
    return tuple(names)


class ReservationFile(Section):
    id: str | None = None
    name: str | None = None
    preemptible: bool = False
    budget: Typed | None = None
    currency: str | None = None
    selector: str | None = None
    filter: str | None = None
    rank: str | None = None
    parts: dict[str, PartSection]
    zones: list[ZoneSection] = Field(default=[])
    choices: list[ChoiceSection] = Field(default=[])
    guarantees: GuaranteeSection = GuaranteeSection()

    def offer(self) -> Offer:
        parts = {}
        for name, section in self.parts.items():
            try:
                parts[name] = replace(section.part(), name=name)
            except InvalidOffer as error:
                raise InvalidOffer(f"parts.{name}: {error}") from None
        choices = tuple(section.choice(parts) for section in self.choices)
        alternatives = {part.name for part in Option(choices=choices).every_part()}
        offer = Offer(
            tuple(part for part in parts.values() if part.name not in alternatives),
            agreement_id=self.id,
            name=self.name,
            preemptible=self.preemptible,
            choices=choices,
            zone_rules=tuple(section.rule(parts) for section in self.zones),
        )
        preferred = PreferenceTerms(
            currency=self.currency, selector=self.selector, filter=self.filter, rank=self.rank
        )
        offer = with_guarantees(with_budget(offer, self.budget), self.guarantees.guarantees())
        return with_preference(offer, preferred)


def read_offer(path: Path) -> Offer:
    file = read_file(path, ReservationFile, InvalidOffer)
    try:
        return file.offer()
    except InvalidOffer as error:
        raise InvalidOffer(f"{path}: {error}") from None
