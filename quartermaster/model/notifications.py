"""Subscriptions, and the messages that the site sends: notices and decisions."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

from quartermaster.model.agreements.agreement import State
from quartermaster.model.errors import InvalidRequest


@dataclass(frozen=True)
class Endpoint:
    address: str
    # The XML of each WS-Addressing reference parameter, to be sent back as a header.
    parameters: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Decision:
    """Tells the initiator of a pending agreement what became of it."""

    to: Endpoint
    agreement_key: str
    agreement_id: str
    accepted: bool
    reason: str | None = None
    kind: Literal["decision"] = "decision"


class Event(StrEnum):
    """What happened to an agreement."""

    STATE_CHANGED = "StateChanged"
    TERMS_CHANGED = "TermsChanged"
    SERVICE_STATE_CHANGED = "ServiceStateChanged"
    GUARANTEE_JUDGED = "GuaranteeJudged"
    MOVED = "Moved"
    DEGRADED = "Degraded"
    RESTORED = "Restored"
    EXPIRING = "Expiring"
    ALLOWANCE_LOW = "AllowanceLow"
    RECLAIM = "Reclaim"
    SHORTFALL = "Shortfall"
    NOT_FOLLOWED = "NotFollowed"
    IDLE = "Idle"


@dataclass(frozen=True, kw_only=True)
class Subscription:
    key: str
    tenant: str
    # The key of one agreement; None is all of the tenant's.
    agreement: str | None
    to: Endpoint
    events: frozenset[Event]
    until: datetime


@dataclass(frozen=True, kw_only=True)
class Notice:
    # The same in every repeat.
    id: str
    # Its key.
    subscription: str
    event: Event
    at: datetime
    agreement_key: str
    agreement_id: str
    # After the event.
    state: State
    detail: str


@dataclass(frozen=True)
class AddressedNotice:
    to: Endpoint
    notice: Notice

    @property
    def agreement_key(self) -> str:
        return self.notice.agreement_key


class SubscriptionRefused(InvalidRequest):
    code = "SubscriptionRefused"


class LifetimeRefused(InvalidRequest):
    """A subscription cannot be renewed to that time."""

    code = "LifetimeRefused"

    def __init__(self, message: str, latest: datetime | None = None) -> None:
        super().__init__(message)
        self.latest = latest


class FirstLifetimeRefused(LifetimeRefused):
    """A new subscription cannot end at that time."""

    code = "FirstLifetimeRefused"
