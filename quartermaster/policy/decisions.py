"""Admitting, queueing or refusing one request under each of the four usage SLA policies."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from quartermaster.model.sharing import Policy

# So that shares which are equal on paper are equal here.
_TOLERANCE = 1e-9


class AdmissionDecision(StrEnum):
    ADMIT = "admit"
    # A site answers this with a later start.
    QUEUE = "queue"
    REFUSE = "refuse"


@dataclass(frozen=True, kw_only=True)
class Situation:
    """A request and its consumer's use, as shares of the pool. Each may be an array over time."""

    request: Any
    # The consumer's use without the request, and its limits.
    burst_use: Any
    epoch_use: Any
    burst_limit: float
    epoch_limit: float
    has_room: bool
    # Whether someone else is short.
    contention: Any


def decide(policy: Policy, situation: Situation) -> AdmissionDecision:
    if not allows(policy, situation):
        return AdmissionDecision.REFUSE
    return AdmissionDecision.ADMIT if situation.has_room else AdmissionDecision.QUEUE


def allows(policy: Policy, at: Situation) -> Any:
    """Return whether the policy lets the request take capacity, or wait for it."""
    asked = at.burst_use + at.request
    match policy:
        case Policy.NO_LIMIT:
            return asked >= 0
        case Policy.FIXED:
            return asked <= at.epoch_limit + _TOLERANCE
        case Policy.EXTENSIBLE:
            return (asked <= at.epoch_limit + _TOLERANCE) | (at.contention == 0)
        case Policy.COMMITMENT:
            limit = at.burst_limit if at.has_room else at.epoch_limit
            return (at.epoch_use <= at.epoch_limit + _TOLERANCE) & (asked < limit - _TOLERANCE)
