"""What the reconciler remembers from one pass to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from quartermaster.model.agreements.agreement import State
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.delivery.enforcement import Allotment, Setup
from quartermaster.model.pools import Pool


class Phase(StrEnum):
    """An allotment's step. It is stored before the back end's call, so any server can resume."""

    PLANNED = "planned"
    PROVIDED = "provided"
    WITHDRAWING = "withdrawing"
    CLEANING = "cleaning"
    # Its clean-up failed, so what it held is out of use.
    QUARANTINED = "quarantined"
    # Out of quarantine, but its maintenance window may still stand.
    RETURNING = "returning"


@dataclass(kw_only=True)
class TrackedAllotment:
    """An allotment, and how far it has got. Amounts are in the pool's units."""

    name: str
    pool: str
    agreement: str
    part: str
    tenant: str
    identity: str
    # Of a project, the identities of those who may use it; and whether the back end is yet to hear.
    members: tuple[str, ...] | None = None
    members_changed: bool = False
    start: datetime
    end: datetime | None
    # Of the present level, or of the first if it has not begun.
    floor: float
    peak: float
    # What one unit takes of each other dimension, in that dimension's units.
    each: Mapping[str, float] = field(default_factory=dict)
    # Whether its period has ended, or is promised no longer.
    over: bool = False
    phase: Phase = Phase.PLANNED
    # The most that the back end may have been told to give.
    held: float = 0
    # At a self-service back end, the most that the tenant may run. It includes `held`.
    burst_limit: float = 0
    # What the back end last reported.
    delivered: float = 0
    # The floor and what was acquired, at the last pass.
    owed: float = 0
    # False while one that was provided ahead of its start has not been let in.
    admitted: bool = False
    # What subscribers were last told.
    ready: bool = False
    failures: int = 0
    retry_at: datetime | None = None
    # For the operator only.
    problem: str | None = None

    def runs_at(self, time: datetime) -> bool:
        return not self.over and self.start <= time and (self.end is None or time < self.end)

    def allotment(self, pool: Pool, amount: float) -> Allotment:
        return Allotment(
            name=self.name,
            pool=self.pool,
            tenant=self.tenant,
            identity=self.identity,
            members=self.members,
            agreement=self.agreement,
            part=self.part,
            start=self.start,
            end=self.end,
            amount=amount,
            units=pool.units,
            floor=self.floor,
            peak=self.peak,
            limit=max(amount, self.burst_limit),
            each=self.each,
            dimensions={
                name: Constant(round_amount(self.each[name] * amount), units=size.units)
                for name, size in pool.dimensions.items()
                if name in self.each
            },
        )


@dataclass(frozen=True, kw_only=True)
class EnforcedPool:
    """A copy of a pool and its set-up, so that allotments can be ended after those have gone."""

    pool: Pool
    setup: Setup
    # Whether the site file no longer asks for enforcement.
    retiring: bool = False
    since: datetime
    # Up to here, every change of every agreement has been seen.
    planned_at: datetime
    checked_at: datetime | None = None
    problem: str | None = None


@dataclass(frozen=True, kw_only=True)
class AgreementLifetime:
    """What can change in an agreement while its ledger entries stay the same."""

    # As it is stored, so never Complete or Expired.
    state: State
    termination_time: datetime | None
    ended_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Watch:
    """An agreement as it was when its allotments in one pool were last derived."""

    # Stands for its ledger entries and degradations there; None if it had none.
    stamp: int | None
    state: State
    termination_time: datetime | None
    seen_at: datetime
    # When its allotments next change by the clock alone.
    due_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Acquisition:
    """An amount taken above the floor. It lasts until the end of the period that holds `at`."""

    agreement: str
    part: str
    pool: str
    amount: float
    at: datetime


def round_amount(amount: float) -> float:
    """Round off floating-point noise, so that amounts can be compared."""
    return round(float(f"{amount:.13g}"), 10)
