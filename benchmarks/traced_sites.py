"""A live site on a set clock, whose tenants' demand comes from a trace."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from benchmarks.sites import new_site
from quartermaster.forecast.history import History
from quartermaster.forecast.profiles import profile_of
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, Ints, to_instant, to_time
from quartermaster.planner.probability.distributions import Floats
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.calibration import calibrate_due
from quartermaster.services.capacity.pools import availability
from quartermaster.services.site import Site
from quartermaster.services.usage.operator_reports import report_pool_usage


class TracedSite:
    """Runs the use cases of one pool at the instant `now`, which the caller moves."""

    def __init__(self, site: Site, pool: Pool, now: int) -> None:
        self.site, self.pool, self.now = site, pool, now

    def add_tenants(self, names: Sequence[str]) -> None:
        for name in names:
            add_account(self.site, name, None)

    def book(self, tenant: str, part: Part) -> Agreement:
        return create_agreement(self.site, Account(tenant), Offer((part,)), to_time(self.now))

    def admits(self, tenant: str, part: Part) -> bool:
        """Book the part if it fits."""
        try:
            self.book(tenant, part)
        except NoCapacity:
            return False
        return True

    def profile(self, usage: History, end: int) -> Part:
        """Fit one PMF to the usage, for a part from now until `end`."""
        span = {"start": to_time(self.now), "end": to_time(end)}
        return profile_of(usage, pool=self.pool.name, recurrence=Recurrence.NONE, **span)

    def report(self, usage: History) -> None:
        """Report the usage as the operator, and run the server's calibration task."""
        if len(usage.instants):
            report_pool_usage(self.site, self.pool.name, usage, None, to_time(self.now))
        calibrate_due(self.site, to_time(self.now))

    def kept_back(self, instants: Ints) -> Floats:
        """Return the capacity less what `availability` offers, at each of the instants."""
        span = to_time(int(instants[0])), to_time(int(instants[-1]) + 1)
        vacancies = availability(self.site, self.pool.name, *span, to_time(self.now))
        starts = np.array([to_instant(vacancy.start) for vacancy in vacancies])
        free = np.array([vacancy.free for vacancy in vacancies])
        return self.pool.capacity - free[starts.searchsorted(instants, "right") - 1]


@contextmanager
def traced_site(pool: Pool, now: int) -> Iterator[TracedSite]:
    with new_site(pool) as (site, _):
        yield TracedSite(site, pool, now)


def usage_of(history: History, names: Sequence[str]) -> History:
    columns = [history.names.index(name) for name in names]
    return replace(history, names=tuple(names), usage=history.usage[:, columns])


def middle_days(history: History, days: int) -> History:
    """Return that many days from the middle of a history, from a midnight that has a sample."""
    instants = history.instants
    earliest = max(instants[0], (instants[0] + instants[-1] - days * DAY) // 2)
    start = int(instants[(instants >= earliest) & (instants % DAY == 0)][0])
    return history.between(start, start + days * DAY)


def as_tenants(history: History, most: int, before: int) -> History:
    """Deal the columns that were used before an instant out to at most `most` tenants."""
    used = np.flatnonzero((history.between(0, before).usage > 0).any(axis=0))
    shares = [history.usage[:, used[nth::most]] for nth in range(min(most, len(used)))]
    usage = np.column_stack([np.nansum(share, axis=1) for share in shares])
    names = tuple(f"tenant{nth}" for nth in range(len(shares)))
    return History(history.instants, names, usage)
