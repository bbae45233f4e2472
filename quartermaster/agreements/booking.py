"""An offer becomes an agreement, or is refused."""

import secrets
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.agreements.site import Site
from quartermaster.model.accounts import Account
from quartermaster.model.agreements import Agreement, Offer, State, earliest
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.parts import Part
from quartermaster.model.times import format_time


def create_agreement(site: Site, caller: Account, offer: Offer, now: datetime) -> Agreement:
    with site.transaction({part.pool for part in offer.parts}, now) as work:
        if earlier := work.records.agreements.retry_of(caller.name, offer, now):
            return earlier
        first_termination = _first_termination(offer, now)
        placed = work.place([_from_now(part, now) for part in offer.parts], caller.name)
        key = secrets.token_hex(16)
        agreement = Agreement(
            key=key,
            agreement_id=offer.agreement_id or key,
            name=offer.name,
            tenant=caller.name,
            parts=tuple(placed.values()),
            state=State.OBSERVED,
            created_at=now,
            expiration_time=offer.expiration_time,
            termination_time=None,
        )
        until = earliest(first_termination, agreement.last_moment)
        agreement = replace(agreement, termination_time=until)
        work.records.agreements.add(agreement, offer)
        work.record(placed, caller.name, key, until)
        work.commit()
        return agreement


def _from_now(part: Part, now: datetime) -> Part:
    _check_ahead(part.end, f'Part "{part.name}": endTime', now)
    return part if part.start >= now else replace(part, start=now)


def _first_termination(offer: Offer, now: datetime) -> datetime | None:
    asked = offer.initial_termination
    time = now + asked if isinstance(asked, timedelta) else asked
    _check_ahead(time, "InitialTerminationTime", now)
    _check_ahead(offer.expiration_time, "ExpirationTime", now)
    return time


def _check_ahead(time: datetime | None, field: str, now: datetime) -> None:
    if time is not None and time <= now:
        raise InvalidOffer(
            f"{field} {format_time(time)} has passed; it is {format_time(now)} here. "
            "Give a later time."
        )
