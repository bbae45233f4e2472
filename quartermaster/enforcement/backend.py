"""The interface between the reconciler and a back end."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, runtime_checkable

from quartermaster.model.delivery.bursts import Headroom, Reading
from quartermaster.model.delivery.enforcement import Allotment
from quartermaster.model.delivery.tracking import TrackedAllotment


class BackendError(Exception):
    """A back end is down, slow or refused. The message is for the operator, with no secret."""


@dataclass(frozen=True)
class ActualState:
    """What a back end really has under an allotment's name."""

    # In the pool's units, counting only what can be used.
    amount: float
    # False if anything else, such as its user or its times, is not as the allotment says.
    intact: bool = True


@runtime_checkable
class NamesSeries(Protocol):
    """A back end at which all occurrences of a part are used under one name."""

    def expect(self, rows: list[TrackedAllotment]) -> None:
        """Before `report`: learn all the pool's allotments, even those not provided yet."""

    def keep_names(self, now: datetime) -> None:
        """After amounts have changed: pass each series' name on to its first occurrence."""


class Backend(Protocol):
    """One pool's back end. Calls are idempotent, have a time limit, and may raise BackendError."""

    def report(self, known: list[Allotment], now: datetime) -> dict[str, ActualState]:
        """Return all that it has for this pool, by name, even what is not among `known`."""

    def demand(self, running: list[Allotment], now: datetime) -> dict[str, Reading]:
        """After `report`: what each running allotment's tenant uses and waits for, by name.

        `running` also has those that are not provided. A back end that cannot tell returns none.
        """

    def keep_headroom(
        self, allotments: list[Allotment], headroom: list[Headroom], now: datetime
    ) -> None:
        """At a self-service back end: keep the headroom free, and hold each tenant to its limit.

        It is called before and after amounts change, with every provided allotment.
        """

    def provide(self, allotment: Allotment, now: datetime) -> None:
        """Create the allotment, or bring it to this amount and end."""

    def withdraw(self, name: str, now: datetime) -> bool:
        """Stop what runs in it, and remove it. False while that is still under way."""

    def clean_up(self, allotment: Allotment, now: datetime) -> bool:
        """Make a withdrawn allotment's resources ready for another tenant. False until they are."""
