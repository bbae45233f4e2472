"""Renewing and ending an agreement."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from quartermaster.agreements.reading import no_such_agreement, own_agreement, read_agreement
from quartermaster.agreements.site import Site, Work
from quartermaster.model.accounts import Account
from quartermaster.model.agreements import Agreement, State, earliest
from quartermaster.model.errors import TerminationTimeRejected

_REASON_LENGTH = 1000


def set_termination_time(
    site: Site, caller: Account, key: str, requested: datetime | timedelta | None, now: datetime
) -> datetime | None:
    """Returns the time that was set: at most the agreement's last moment, which None asks for."""
    with _locked(site, caller, key, now) as (work, agreement):
        if agreement.state is not State.OBSERVED:
            raise TerminationTimeRejected(
                "The agreement is terminated, so it cannot be renewed. Make a new offer."
            )
        asked = now + requested if isinstance(requested, timedelta) else requested
        time = earliest(asked, agreement.last_moment)
        if time is not None and time <= now:
            _end(work, agreement, State.DESTROYED, None, now)
        elif work.records.entries.renew(key, time) == len(agreement.parts):
            work.records.agreements.set_termination_time(key, time)
        else:
            # A request with a later clock saw it expire, and may have sold its capacity.
            raise no_such_agreement()
        work.commit()
        return time


def terminate(site: Site, caller: Account, key: str, reason: str | None, now: datetime) -> None:
    with _locked(site, caller, key, now) as (work, agreement):
        if agreement.state is State.OBSERVED:
            _end(work, agreement, State.TERMINATED, reason and reason[:_REASON_LENGTH], now)
            work.commit()


def destroy(site: Site, caller: Account, key: str, now: datetime) -> None:
    with _locked(site, caller, key, now) as (work, agreement):
        _end(work, agreement, State.DESTROYED, None, now)
        work.commit()


def _end(work: Work, agreement: Agreement, state: State, reason: str | None, now: datetime) -> None:
    work.release(agreement.key)
    work.records.agreements.end(agreement.key, state, reason, now)


@contextmanager
def _locked(
    site: Site, caller: Account, key: str, now: datetime
) -> Iterator[tuple[Work, Agreement]]:
    with site.transaction(read_agreement(site, caller, key, now).pools, now) as work:
        yield work, own_agreement(work.records, caller, key, now)
