"""The inputs of a placement: the pools' ledgers, the tenant, its rules and the time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from quartermaster.model.agreements.amendments import all_within
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.shortfalls import NoCapacity, Shortfall
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.pools import Pool
from quartermaster.model.sharing import PolicyRefused
from quartermaster.planner.ledger import Ledger


@dataclass
class PlanningContext:
    ledgers: Mapping[str, Ledger]
    tenant: str
    now: datetime
    # By name, the parts of the agreement that is being changed. They are not in the ledgers.
    current: Mapping[str, Part] = field(default_factory=dict)
    # Whether the site may choose a pool in which the agreement must wait for approval.
    may_wait: bool = False
    # The tenant's quotas and shares: their answer to some parts, given whether those have room.
    rules: Callable[[Sequence[Part], bool], PolicyRefused | None] = lambda _parts, _room: None
    # Whether the offer only shrinks the current parts, which even an oversold pool allows.
    is_assured: bool = False

    @property
    def pools(self) -> list[Pool]:
        return [ledger.pool for ledger in self.ledgers.values()]

    def pool_of(self, part: Part) -> Pool:
        return self.ledgers[part.placed_in].pool

    def refusal(self, parts: Sequence[Part]) -> PolicyRefused | None:
        """Check an offer's parts so far, tentative or not, against the tenant's rules."""
        return self.rules(parts, True)

    def lack_of_room(self, parts: Sequence[Part], shortfall: Shortfall) -> QuartermasterError:
        """Return the error for a shortfall: the refusal of that pool's rules, or NoCapacity."""
        in_pool = [part for part in parts if part.pool == shortfall.pool]
        return self.rules(in_pool, False) or NoCapacity(shortfall)

    def has_started(self, part: Part) -> bool:
        return part.name in self.current and self.current[part.name].start <= self.now

    def shortfall(self, part: Part) -> Shortfall | None:
        if self._only_shrinks(part):
            return None
        return self.ledgers[part.placed_in].shortfall(part, self.tenant, self.now)

    def clashes(
        self, part: Part, *, latest_first: bool = False
    ) -> Iterator[tuple[datetime, datetime]]:
        """Yield those times at which the part does not fit that are quick to find."""
        if not self._only_shrinks(part):
            ledger = self.ledgers[part.placed_in]
            yield from ledger.clashes(part, self.tenant, self.now, latest_first=latest_first)

    def fits(self, part: Part) -> bool:
        return not (any(self.clashes(part)) or self.shortfall(part))

    def _only_shrinks(self, part: Part) -> bool:
        return self.is_assured and all_within(self.current.values(), [part], self.pools)

    @contextmanager
    def tentative(self, *parts: Part) -> Iterator[None]:
        """Count the parts as booked for the length of the block."""
        with ExitStack() as stack:
            for part in parts:
                ledger = self.ledgers[part.placed_in]
                stack.enter_context(ledger.trial())
                ledger.add_tentative(part, self.tenant)
            yield

    def first_shortfall(self, parts: Sequence[Part]) -> Shortfall | None:
        """Return the first shortfall when the parts are booked in order, or None."""
        with ExitStack() as stack:
            for part in parts:
                if shortfall := self.shortfall(part):
                    return shortfall
                if part is not parts[-1]:
                    stack.enter_context(self.tentative(part))
        return None
