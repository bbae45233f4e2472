"""What the reconciler needs of a back end."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from quartermaster.model.delivery.enforcement import Allotment


class BackendError(Exception):
    """It is down, slow or said no. The message is for the operator, and holds no secret."""


@dataclass(frozen=True)
class Standing:
    """What a back end really has under an allotment's name."""

    # In the pool's units, counting only what can be used.
    amount: float
    # False if anything else, such as its user or its times, is not as the allotment says.
    intact: bool = True


class Backend(Protocol):
    """For one pool. Each call has a time limit, can be repeated, and may raise BackendError."""

    def report(self, known: list[Allotment], now: datetime) -> dict[str, Standing]:
        """By name, all that it has for this pool, also what is not among `known`."""

    def provide(self, allotment: Allotment, now: datetime) -> None:
        """Make it, or bring it to this amount and end."""

    def withdraw(self, name: str, now: datetime) -> bool:
        """Stop what runs in it, and remove it. False while that is still under way."""

    def clean_up(self, allotment: Allotment, now: datetime) -> bool:
        """After it is withdrawn: make what it had ready for another tenant. False until it is."""
