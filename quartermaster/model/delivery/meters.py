"""How a pool's demand is measured where no back end does it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, NamedTuple


class MeterError(Exception):
    """A meter is down or its answer is unusable.

    The message is for the operator and has no secret. It stays the same while the cause does.
    """


@dataclass(frozen=True, kw_only=True)
class PrometheusMeter:
    url: str
    # An instant query for demand, floors included.
    query: str
    every: timedelta = timedelta(seconds=30)
    # Of the result. None is the pool's.
    units: str | None = None
    # The label that says whose a series is. With `agreement_label`, no tenant's is read.
    tenant_label: str = "tenant"
    agreement_label: str | None = None
    part_label: str | None = None
    # By tenant, its value of `tenant_label`; by default its identity at the back end, or its name.
    identities: Mapping[str, str] = field(default_factory=dict, hash=False)
    # What it means when a running part has no series.
    absent: Literal["unmeasured", "idle"] = "unmeasured"
    token_file: str | None = None
    user: str | None = None
    password_file: str | None = None
    ca_file: str | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.agreement_label or self.tenant_label, self.part_label]))


class Series(NamedTuple):
    labels: Mapping[str, str]
    value: float


@dataclass(frozen=True)
class MeterAnswer:
    series: list[Series]
    # False if it came with a warning, as when one of several stores is down.
    is_complete: bool = True


@dataclass(frozen=True)
class MeterHealth:
    # When it last gave a usable answer.
    checked_at: datetime | None
    problem: str | None
