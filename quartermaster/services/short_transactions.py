"""Keeping long searches and the loading of ledgers out of write transactions."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from quartermaster.planner.step_budget import REQUEST_STEPS, StepBudget
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import LedgersBehind, UnitOfWork, refusing_to_load

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found")
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# What a change may search under its locks before it lets go of them.
_BRIEF_STEPS = 60
# What each attempt may spend under the locks on checking a result that was found outside them.
_CHECK_STEPS = 200, REQUEST_STEPS, REQUEST_STEPS
_LOADS = 3
# SQLite polls at least this often.
_LONGEST_REST_SECONDS = 0.1


class Outdated(Exception):
    """What a search found does not hold after the changes that came since."""


class TooLong(Exception):
    """A search has kept the locks long enough. A LimitReached would be taken as its answer."""


class BriefBudget(StepBudget):
    """A budget for searching under locks, which raises TooLong when it runs out."""

    def __init__(self, steps: float | None = None) -> None:
        super().__init__()
        self._until_too_long = _BRIEF_STEPS if steps is None else steps

    def spend(self, steps: float) -> None:
        super().spend(steps)
        self._until_too_long -= steps
        if self._until_too_long < 0:
            raise TooLong


def loading_outside_locks(
    use_case: Callable[Concatenate[Site, Arguments], Outcome],
) -> Callable[Concatenate[Site, Arguments], Outcome]:
    """Decorate a use case of one transaction: if a ledger must be loaded, it starts again after."""

    @wraps(use_case)
    def run(site: Site, /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
        for _ in range(_LOADS):
            try:
                with refusing_to_load():
                    return use_case(site, *args, **keywords)
            except LedgersBehind as behind:
                site.load_ledgers(behind.pools)
        return use_case(site, *args, **keywords)

    return run


def in_turns(items: Iterable[Item]) -> Iterator[Item]:
    """Yield items that each take a transaction, and rest between two as long as the last took.

    Other processes poll for SQLite's write lock, and would starve without a gap.
    """
    took = 0.0
    for item in items:
        time.sleep(min(took, _LONGEST_REST_SECONDS))
        began = time.monotonic()
        yield item
        took = time.monotonic() - began


def search_then_change(
    site: Site,
    now: datetime,
    tenant: str | None,
    search: Callable[[UnitOfWork], Found],
    change: Callable[[UnitOfWork, Found | None], Outcome],
    *,
    search_first: bool = False,
) -> Outcome:
    """Make a change whose search may be long, holding the locks only briefly.

    `change` runs in a transaction. Given None it searches by itself, which is all that most
    changes need. If that takes long, `search` runs in a question, and `change` checks what it found
    or raises Outdated. After a few such attempts the search keeps the locks, so that it ends.
    """
    if not search_first:
        with suppress(TooLong):
            return _attempt(site, now, tenant, change, None, _BRIEF_STEPS)
    for steps in _CHECK_STEPS:
        with site.question(now) as work:
            found = search(work)
        with suppress(TooLong, Outdated):
            return _attempt(site, now, tenant, change, found, steps)
    return _attempt(site, now, tenant, change, None, None)


@loading_outside_locks
def _attempt(
    site: Site,
    now: datetime,
    tenant: str | None,
    change: Callable[[UnitOfWork, Found | None], Outcome],
    found: Found | None,
    steps: float | None,
) -> Outcome:
    with site.transaction(now, tenant) as work:
        if steps is not None:
            work.budget = BriefBudget(steps)
        return change(work, found)
