"""An offer, and the agreement that it becomes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum

from quartermaster.model import limits
from quartermaster.model.agreements.choices import Choice, Foreign, Option
from quartermaster.model.agreements.degradations import Degradation
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import point_count
from quartermaster.model.agreements.requirements import ZoneRule
from quartermaster.model.billing.money import check_amount
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.limits import check_label
from quartermaster.model.peers import Preference
from quartermaster.model.time.text import in_utc

# WSAG4J gives this AgreementId to every offer that has none.
WSAG4J_ID = "1"


@dataclass(frozen=True)
class Offer:
    parts: tuple[Part, ...]
    # Chosen by the tenant. An offer sent twice with one id books once.
    agreement_id: str | None = None
    name: str | None = None
    expiration_time: datetime | None = None
    # A short first life, as a time or counted from admission.
    initial_termination: datetime | timedelta | None = None
    choices: tuple[Choice, ...] = ()
    zone_rules: tuple[ZoneRule, ...] = ()
    foreign: tuple[Foreign, ...] = ()
    # Optional parts that a counter-offer leaves out.
    ignored: tuple[Part, ...] = ()
    # The user for whom a broker books.
    on_behalf_of: str | None = None
    # Whether a tenant of higher priority may displace it.
    preemptible: bool = False
    preference: Preference | None = None
    # The most that it may cost.
    budget: Price | None = None
    # For each hour. With this the offer is a bid in its pool's auction, and reserves nothing.
    bid: Price | None = None
    # If it does not fit, it waits in the queue until then, or for so long.
    wait_until: datetime | timedelta | None = None
    # Its context has a TemplateName, as that of every offer that WSAG4J makes from a template.
    names_template: bool = field(default=False, compare=False)

    @property
    def tree(self) -> Option:
        return Option(self.parts, self.choices, self.foreign)

    @property
    def has_default_id(self) -> bool:
        """Whether WSAG4J may have chosen the id. An equal offer is then not always a retry."""
        return self.names_template and self.agreement_id == WSAG4J_ID

    def __post_init__(self) -> None:
        if self.agreement_id is not None:
            check_label(self.agreement_id, "AgreementId")
        if self.on_behalf_of is not None:
            check_label(self.on_behalf_of, "OnBehalfOf")
        for label, money in (("The budget", self.budget), ("The bid", self.bid)):
            if money is not None:
                check_amount(money.amount, label, InvalidOffer)
                check_label(money.currency, f"{label}'s currency")
        if self.name is not None:
            check_label(self.name, "Name")
        for name in ("expiration_time", "initial_termination", "wait_until"):
            if isinstance(time := getattr(self, name), datetime):
                object.__setattr__(self, name, in_utc(time, name))
        parts = list(self.tree.every_part())
        if not 1 <= len(parts) <= limits.PARTS - len(self.ignored):
            raise InvalidOffer(
                f"The offer has {len(parts)} parts; the limit is 1 to {limits.PARTS}."
            )
        if max(len(self.zone_rules), len(self.foreign)) > limits.DETAILS:
            raise InvalidOffer(
                f"The limit is {limits.DETAILS} zone rules, and as many foreign elements."
            )
        names = replace(self.tree, parts=self.parts + self.ignored).part_names()
        for rule in self.zone_rules:
            if unknown := set(rule.parts) - names:
                raise InvalidOffer(
                    f'A zone rule names "{min(unknown)}", which is no part of the offer.'
                )
        points = sum(point_count(level.quantity) for part in parts for level in part.levels)
        # Each skip, spike and month of a trend is planned by itself, in each dimension.
        pieces = sum(
            (1 + len(p.skips) + len(p.spikes) + limits.TREND_MONTHS * bool(p.trend))
            * (1 + len(p.each))
            for p in parts
        )
        if pieces > limits.OFFER_PIECES:
            raise InvalidOffer(
                "The offer is past the limit on skips, spikes, trends and dimensions. Split it."
            )
        if points > limits.OFFER_POINTS:
            raise InvalidOffer(
                f"The offer's quantities have {points} points; the limit is "
                f"{limits.OFFER_POINTS}. Use fewer intervals or distributions with fewer values."
            )


class State(StrEnum):
    PENDING = "Pending"
    OBSERVED = "Observed"
    REJECTED = "Rejected"
    TERMINATED = "Terminated"
    # An agreement in these states has no address any more, and is read from the history.
    COMPLETE = "Complete"
    EXPIRED = "Expired"
    DESTROYED = "Destroyed"

    @property
    def holds_capacity(self) -> bool:
        return self in (State.PENDING, State.OBSERVED)

    @property
    def in_words(self) -> str:
        """The state as people say it. XML and JSON keep the protocol's word."""
        return _IN_WORDS.get(self, self.lower())


_IN_WORDS = {
    State.OBSERVED: "confirmed",
    State.COMPLETE: "completed",
    State.TERMINATED: "cancelled",
    State.EXPIRED: "lapsed",
}


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """An admitted offer. Each part has a pool, and no range, window or choice is left."""

    # Chosen by the site; the last segment of the agreement's address.
    key: str
    agreement_id: str
    name: str | None
    tenant: str
    parts: tuple[Part, ...]
    state: State
    created_at: datetime
    expiration_time: datetime | None
    # None: it lives until it is ended.
    termination_time: datetime | None
    ignored: tuple[Part, ...] = ()
    zone_rules: tuple[ZoneRule, ...] = ()
    foreign: tuple[Foreign, ...] = ()
    # Each change adds one. These terms hold from `changed_at` on, and earlier versions before.
    version: int = 1
    changed_at: datetime | None = None
    # Why it was terminated or rejected, or why it is still in the queue.
    reason: str | None = None
    on_behalf_of: str | None = None
    preemptible: bool = False
    # One for each part that its pool no longer has room for.
    degradations: tuple[Degradation, ...] = ()
    # None at a site without prices.
    price: Price | None = None
    bid: Price | None = None
    # From a broker: by part, the peer that has it. "east/north" is a peer of the peer east.
    sites: Mapping[str, str] = field(default_factory=dict, hash=False)
    # Its place in the queue, from 1. It then holds nothing, its termination time is its
    # deadline, its parts are its first preference, and its price is the most that it will cost.
    place: int | None = None

    @property
    def agreed_at(self) -> datetime:
        """When its present terms were agreed."""
        return self.changed_at or self.created_at

    @property
    def last_moment(self) -> datetime | None:
        """The latest termination time that it can have; None if there is none."""
        return earliest(self.end, self.expiration_time)

    @property
    def start(self) -> datetime:
        return min(part.start for part in self.parts)

    @property
    def end(self) -> datetime | None:
        return end_of(self.parts)

    @property
    def pools(self) -> tuple[str, ...]:
        return tuple(sorted({part.placed_in for part in self.parts}))


@dataclass(frozen=True)
class Version:
    """An agreement's parts from one time until its next version."""

    number: int
    since: datetime
    parts: tuple[Part, ...]


@dataclass(frozen=True, kw_only=True)
class Summary:
    """One line in a list of agreements."""

    key: str
    agreement_id: str
    name: str | None
    tenant: str
    state: State
    pools: tuple[str, ...]
    start: datetime
    end: datetime | None
    termination_time: datetime | None
    degraded: bool = False
    # In the queue, from 1.
    place: int | None = None


def end_of(parts: Iterable[Part]) -> datetime | None:
    ends = [part.end for part in parts]
    return None if None in ends else max(filter(None, ends))


def earliest(*times: datetime | None) -> datetime | None:
    """Return the earliest of the times, where None stands for never."""
    return min(filter(None, times), default=None)


def state_at(
    recorded: State, termination_time: datetime | None, end: datetime | None, now: datetime
) -> State:
    """Return the state at `now`. Expiry is computed, so it is right even if no server ran."""
    if not recorded.holds_capacity or termination_time is None or now < termination_time:
        return recorded
    ran_to_its_end = recorded == State.OBSERVED and termination_time == end
    return State.COMPLETE if ran_to_its_end else State.EXPIRED
