"""Stored agreements. Rows stay after an agreement ends: they are the history."""

from dataclasses import fields, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Row, bindparam, exc, func, or_, select, true

from quartermaster.model.agreements.agreement import (
    WSAG4J_ID,
    Agreement,
    Offer,
    State,
    Summary,
    Version,
    state_at,
)
from quartermaster.model.errors import AgreementIdInUse
from quartermaster.model.notifications import Endpoint
from quartermaster.store.agreements.queue import QueueRepository
from quartermaster.store.agreements.tables import agreements, versions
from quartermaster.store.capacity.degradations import IS_DEGRADED, DegradationRepository
from quartermaster.store.documents import ENDPOINT, TERMS, Terms, digest
from quartermaster.store.precompiled import Precompiled
from quartermaster.store.tables import Repository, UtcTime

_BY_KEY = select(agreements, IS_DEGRADED).where(agreements.c.key == bindparam("key"))
_KEY_OF = Precompiled(
    select(agreements.c.key).where(
        agreements.c.tenant == bindparam("tenant"), agreements.c.agreement_id == bindparam("id")
    )
)
_SUMMARIES = select(
    *(column for column in agreements.c if column.name != "terms"), IS_DEGRADED
).order_by(agreements.c.start_time, agreements.c.agreement_id)
_ADD = Precompiled(agreements.insert())
_UPDATE = agreements.update().where(agreements.c.key == bindparam("of"))


class AgreementRepository(Repository):
    def add(self, agreement: Agreement, offer: Offer, acceptance: Endpoint | None) -> None:
        row = _changeable(agreement) | {
            "key": agreement.key,
            "tenant": agreement.tenant,
            "agreement_id": agreement.agreement_id,
            "offer_digest": digest(offer),
            "name": agreement.name,
            "state": agreement.state.value,
            "created_at": agreement.created_at,
            "on_behalf_of": agreement.on_behalf_of,
            "preemptible": agreement.preemptible,
            "acceptance": ENDPOINT.write(acceptance) if acceptance else None,
        }
        try:
            _ADD.run(self._connection, **row)
        except exc.IntegrityError:
            # Two different offers raced with one id, under the locks of different pools.
            raise _in_use(agreement.agreement_id, "another offer") from None

    def also_answers(self, key: str, offer: Offer) -> None:
        """Count this offer, too, as a retry of the one that made the agreement."""
        digests = agreements.c.offer_digest + f" {digest(offer)}"
        self._connection.execute(_UPDATE.values(offer_digest=digests), {"of": key})

    def retry_of(
        self, tenant: str, offer: Offer, now: datetime, *, same_hold: bool = False
    ) -> Agreement | None:
        """Return the live agreement that this very offer made before, if any.

        `same_hold` says that it commits the same hold again, so it is a retry whatever its id.
        """
        id = offer.agreement_id
        found = None if id is None else _KEY_OF.first(self._connection, tenant=tenant, id=id)
        row = self._connection.execute(_BY_KEY, {"key": found.key}).first() if found else None
        if row is None:
            return None
        if digest(offer) not in row.offer_digest.split():
            raise _in_use(row.agreement_id, "an agreement with other terms")
        if not (state := _state(row, now)).holds_capacity:
            raise _in_use(row.agreement_id, f"an agreement that has ended ({state})")
        if offer.has_default_id and not same_hold:
            raise _in_use(
                row.agreement_id,
                f"the agreement with the key {row.key}, which has these very terms. "
                "If this is a retry, that is your booking; if not, this offer needs another id",
            )
        return self._with_degradations(row, now)

    def get(self, key: str, now: datetime) -> Agreement | None:
        row = self._connection.execute(_BY_KEY, {"key": key}).first()
        return self._with_degradations(row, now) if row else None

    def _with_degradations(self, row: Row[*tuple[Any, ...]], now: datetime) -> Agreement:
        agreement = _agreement(row, now)
        if agreement.state is State.PENDING and (queued := self._places(now).get(row.key)):
            return replace(agreement, place=queued[0], reason=queued[1])
        if not (row.degraded and agreement.state.holds_capacity):
            return agreement
        degradations = DegradationRepository(self._connection).of(row.key, now)
        return replace(agreement, degradations=degradations)

    def _places(self, now: datetime) -> dict[str, tuple[int, str]]:
        return QueueRepository(self._connection).places(now)

    def _with_places(self, summaries: list[Summary], now: datetime) -> list[Summary]:
        places = self._places(now) if any(s.state is State.PENDING for s in summaries) else {}
        return [replace(s, place=places[s.key][0]) if s.key in places else s for s in summaries]

    def admit(self, agreement: Agreement) -> None:
        """Put the terms that were booked in place of a queued request's."""
        admitted = {"state": agreement.state.value, "created_at": agreement.created_at}
        self._connection.execute(_UPDATE, {"of": agreement.key} | _changeable(agreement) | admitted)

    def set_reason(self, key: str, reason: str) -> None:
        self._connection.execute(_UPDATE, {"of": key, "end_reason": reason})

    def supersede(self, old: Agreement, new: Agreement) -> None:
        row = {
            "agreement": old.key,
            "number": old.version,
            "since": old.changed_at or old.created_at,
            "expiration_time": old.expiration_time,
            "terms": _changeable(old)["terms"],
        }
        self._connection.execute(versions.insert(), row)
        self._connection.execute(_UPDATE, {"of": new.key, **_changeable(new)})

    def all_versions(self, agreement: Agreement) -> list[Agreement]:
        """Return the agreement as it was in each version, from the first to the given one."""
        earlier = select(versions).where(
            versions.c.agreement == agreement.key, versions.c.number < agreement.version
        )
        past = (
            replace(
                agreement,
                **vars(TERMS.read(row.terms)),
                version=row.number,
                changed_at=row.since if row.number > 1 else None,
                expiration_time=row.expiration_time,
            )
            for row in self._connection.execute(earlier.order_by(versions.c.number))
        )
        return [*past, agreement]

    def versions_of(self, agreement: Agreement) -> list[Version]:
        past = self.all_versions(agreement)
        return [Version(v.version, v.changed_at or v.created_at, v.parts) for v in past]

    def acceptance(self, key: str) -> Endpoint | None:
        document = self._connection.execute(_BY_KEY, {"key": key}).one().acceptance
        return ENDPOINT.read(document) if document else None

    def set_state(self, key: str, state: State) -> None:
        self._connection.execute(_UPDATE, {"of": key, "state": state.value})

    def set_termination_time(self, key: str, time: datetime | None) -> None:
        self._connection.execute(_UPDATE, {"of": key, "termination_time": time})

    def end(self, key: str, state: State, reason: str | None, now: datetime) -> None:
        # A Destroy after a Terminate does not move the end.
        first = func.coalesce(agreements.c.ended_at, bindparam("now", now, UtcTime))
        ended_as = func.coalesce(agreements.c.ended_as, state.value)
        values = {"state": state.value, "ended_at": first, "ended_as": ended_as} | (
            {"end_reason": reason} if reason else {}
        )
        self._connection.execute(_UPDATE.values(values), {"of": key})

    def due_to_follow(self, before: datetime, now: datetime, key: str | None = None) -> list[str]:
        """Return the keys of running agreements that follow usage, last compared by `before`."""
        query = select(agreements.c.key).where(
            true() if key is None else agreements.c.key == key,
            agreements.c.followed_at <= before,
            agreements.c.state == State.OBSERVED.value,
            agreements.c.start_time <= now,
            or_(agreements.c.termination_time.is_(None), agreements.c.termination_time > now),
        )
        return list(self._connection.scalars(query.order_by(agreements.c.followed_at)))

    def not_followed(self, key: str) -> str | None:
        query = select(agreements.c.not_followed).where(agreements.c.key == key)
        reason: str | None = self._connection.scalar(query)
        return reason

    def set_followed(self, key: str, not_followed: str | None, now: datetime) -> None:
        self._connection.execute(
            _UPDATE, {"of": key, "followed_at": now, "not_followed": not_followed}
        )

    def history(self, now: datetime) -> list[Summary]:
        found = [_summary(row, now) for row in self._connection.execute(_SUMMARIES)]
        return self._with_places(found, now)

    def known_to(self, tenant: str | None, now: datetime) -> list[Summary]:
        """List agreements not yet destroyed or past their termination time; None is everyone."""
        query = _SUMMARIES.where(
            true() if tenant is None else agreements.c.tenant == tenant,
            agreements.c.state != State.DESTROYED.value,
            or_(agreements.c.termination_time.is_(None), agreements.c.termination_time > now),
        )
        found = [_summary(row, now) for row in self._connection.execute(query)]
        return self._with_places(found, now)


def _changeable(agreement: Agreement) -> dict[str, object]:
    terms = Terms(**{term.name: getattr(agreement, term.name) for term in fields(Terms)})
    return {
        "pools": agreement.pools,
        "start_time": agreement.start,
        "end_time": agreement.end,
        "expiration_time": agreement.expiration_time,
        "termination_time": agreement.termination_time,
        "version": agreement.version,
        "changed_at": agreement.changed_at,
        "terms": TERMS.write(terms),
        "followed_at": agreement.agreed_at if any(p.follow for p in agreement.parts) else None,
        "not_followed": None,
    }


def _in_use(agreement_id: str, user: str) -> AgreementIdInUse:
    cure = "Use a new one."
    if agreement_id == WSAG4J_ID:
        cure = (
            "WSAG4J gives every offer this id unless it is set: call "
            "offer.setAgreementId(UUID.randomUUID().toString()), or set wsag:AgreementId."
        )
    return AgreementIdInUse(f'The AgreementId "{agreement_id}" belongs to {user}. {cure}')


def _state(row: Row[*tuple[Any, ...]], now: datetime) -> State:
    return state_at(State(row.state), row.termination_time, row.end_time, now)


def _common_fields(row: Row[*tuple[Any, ...]], now: datetime) -> dict[str, Any]:
    shared = ("key", "agreement_id", "name", "tenant", "termination_time")
    return {name: getattr(row, name) for name in shared} | {"state": _state(row, now)}


def _agreement(row: Row[*tuple[Any, ...]], now: datetime) -> Agreement:
    return Agreement(
        **_common_fields(row, now),
        **vars(TERMS.read(row.terms)),
        version=row.version,
        changed_at=row.changed_at,
        reason=row.end_reason,
        on_behalf_of=row.on_behalf_of,
        preemptible=row.preemptible,
        created_at=row.created_at,
        expiration_time=row.expiration_time,
    )


def _summary(row: Row[*tuple[Any, ...]], now: datetime) -> Summary:
    return Summary(
        **_common_fields(row, now),
        pools=tuple(row.pools),
        start=row.start_time,
        end=row.end_time,
        degraded=bool(row.degraded) and _state(row, now).holds_capacity,
    )
