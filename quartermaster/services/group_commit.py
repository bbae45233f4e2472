"""Group commit: changes that wait for the same pools share one transaction.

The first to come leads. Once it has the locks, it makes the changes of those that have come since,
commits, and only then lets them answer. A change that is refused, costly or failing is never
answered from a group, where it would have seen changes that may not commit: it is made alone.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from quartermaster.model.errors import Unavailable
from quartermaster.services.short_transactions import BriefBudget, loading_outside_locks
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork

Outcome = TypeVar("Outcome", covariant=True)

# How many changes a group takes, and after how much processor time it makes no further one.
_MOST_MEMBERS, _MOST_SECONDS = 16, 0.03
# How long a change waits for a leader before it waits for the locks itself.
_PATIENCE_SECONDS = 1.0


class Change(Protocol[Outcome]):
    @property
    def tenant(self) -> str: ...

    def lock(self, work: UnitOfWork) -> None: ...

    def make_alone(self, work: UnitOfWork) -> Outcome:
        """Make and commit the change in the locked pools, or raise why not."""

    def make_in_group(self, work: UnitOfWork) -> Outcome | None:
        """Make the change without a commit, or change nothing and return None."""


@dataclass(eq=False)
class _Member(Generic[Outcome]):
    change: Change[Outcome]
    now: datetime
    # The request's own context variables, such as its MessageID.
    context: Context = field(default_factory=copy_context)
    woken: threading.Event = field(default_factory=threading.Event)
    leads: bool = False
    outcome: Outcome | None = None
    in_doubt: bool = False


class _Queues:
    """Who waits for which locks. There is a queue for as long as it has a leader."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._waiting: dict[Hashable, deque[_Member[Any]]] = {}

    def join(self, locks: Hashable, member: _Member[Any]) -> None:
        """Wait until the member leads, its group has ended, or it has waited long enough."""
        with self._mutex:
            if (queue := self._waiting.get(locks)) is None:
                self._waiting[locks], member.leads = deque(), True
                return
            queue.append(member)
        if not member.woken.wait(_PATIENCE_SECONDS):
            with self._mutex:
                if member in queue:
                    queue.remove(member)
                    return
            member.woken.wait()

    def take(self, locks: Hashable) -> list[_Member[Any]]:
        with self._mutex:
            queue = self._waiting[locks]
            return [queue.popleft() for _ in range(min(len(queue), _MOST_MEMBERS - 1))]

    def hand_over(self, locks: Hashable) -> None:
        with self._mutex:
            if queue := self._waiting[locks]:
                successor = queue.popleft()
                successor.leads = True
                successor.woken.set()
            else:
                del self._waiting[locks]


_queues = _Queues()


def commit_in_group(
    site: Site, now: datetime, pools: frozenset[str], change: Change[Outcome]
) -> Outcome | None:
    """Make a change that locks these pools, and return its outcome once it is durable.

    Return None if nothing was changed, and the caller must make the change by itself. Raises
    TooLong if the change had no company and needs more than a brief search.
    """
    member, locks = _Member(change, now), (site, pools)
    _queues.join(locks, member)
    if member.leads:
        try:
            _lead(site, member, partial(_queues.take, locks))
        finally:
            _queues.hand_over(locks)
    if member.in_doubt:
        raise Unavailable("The site's database did not confirm the change. Try again shortly.")
    return member.outcome


@loading_outside_locks
def _lead(site: Site, leader: _Member[Any], take: Callable[[], list[_Member[Any]]]) -> None:
    others: list[_Member[Any]] = []
    try:
        with site.transaction(leader.now) as work:
            work.budget = BriefBudget()
            leader.change.lock(work)
            if others := take():
                _commit_together(work, [leader, *others])
            else:
                leader.outcome = leader.change.make_alone(work)
    except Exception:
        # Whose fault it was shows when each is made alone.
        if not others:
            raise
    finally:
        for member in others:
            member.woken.set()


def _commit_together(work: UnitOfWork, members: list[_Member[Any]]) -> None:
    made, deadline = [], time.thread_time() + _MOST_SECONDS
    # In order of tenant, which is the order in which bank accounts are locked.
    for member in sorted(members, key=lambda member: member.change.tenant):
        work.now, work.budget = member.now, BriefBudget()
        for ledger in work.ledgers.values():
            ledger.limit(work.budget)
        if (outcome := member.context.run(member.change.make_in_group, work)) is not None:
            made.append((member, outcome))
        if time.thread_time() > deadline:
            break
    # A commit that fails may have been made all the same, so these must not be made again.
    for member, _ in made:
        member.in_doubt = True
    work.commit()
    for member, outcome in made:
        member.outcome, member.in_doubt = outcome, False
