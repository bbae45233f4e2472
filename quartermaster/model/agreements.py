"""An offer, and the agreement that it becomes."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from quartermaster.model import limits
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.names import check_label
from quartermaster.model.parts import Part
from quartermaster.model.quantities import point_count
from quartermaster.model.times import in_utc


@dataclass(frozen=True)
class Offer:
    parts: tuple[Part, ...]
    # Chosen by the tenant. An offer sent twice with one id books once.
    agreement_id: str | None = None
    name: str | None = None
    expiration_time: datetime | None = None
    # A short first life, as a time or counted from admission.
    initial_termination: datetime | timedelta | None = None

    def __post_init__(self) -> None:
        if self.agreement_id is not None:
            check_label(self.agreement_id, "AgreementId")
        if self.name is not None:
            check_label(self.name, "Name")
        for field in ("expiration_time", "initial_termination"):
            if isinstance(time := getattr(self, field), datetime):
                object.__setattr__(self, field, in_utc(time, field))
        if not 1 <= len(self.parts) <= limits.PARTS:
            raise InvalidOffer(
                f"The offer has {len(self.parts)} parts; the limit is 1 to {limits.PARTS}."
            )
        name, uses = Counter(part.name for part in self.parts).most_common(1)[0]
        if uses > 1:
            raise InvalidOffer(f'Two parts are named "{name}". Give each its own name.')
        points = sum(point_count(i.quantity) for part in self.parts for i in part.intervals)
        if points > limits.OFFER_POINTS:
            raise InvalidOffer(
                f"The offer's quantities have {points} points; the limit is "
                f"{limits.OFFER_POINTS}. Use fewer intervals or smaller PMFs."
            )


class State(StrEnum):
    OBSERVED = "Observed"
    TERMINATED = "Terminated"
    # SOAP no longer knows an agreement in these states; the operator's history does.
    COMPLETE = "Complete"
    EXPIRED = "Expired"
    DESTROYED = "Destroyed"


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """Its parts are as admitted: no start lies before `created_at`, and no range is left."""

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

    @property
    def last_moment(self) -> datetime | None:
        """The latest termination time that it can have; None if there is none."""
        return earliest(self.end, self.expiration_time)

    @property
    def start(self) -> datetime:
        return min(part.start for part in self.parts)

    @property
    def end(self) -> datetime | None:
        ends = [part.end for part in self.parts]
        return None if None in ends else max(filter(None, ends))

    @property
    def pools(self) -> tuple[str, ...]:
        return tuple(sorted({part.pool for part in self.parts}))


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


def earliest(*times: datetime | None) -> datetime | None:
    """None stands for never."""
    return min(filter(None, times), default=None)


def state_at(
    recorded: State, termination_time: datetime | None, end: datetime | None, now: datetime
) -> State:
    """Expiry is a comparison with the clock, so it is right even if no server was running."""
    if recorded is not State.OBSERVED or termination_time is None or now < termination_time:
        return recorded
    return State.COMPLETE if termination_time == end else State.EXPIRED
