"""Recording that a part is degraded, moved or restored, and telling its tenant."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from math import inf

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.degradations import Cut, Degradation, Effect
from quartermaster.model.agreements.parts import Part
from quartermaster.model.notifications import Event
from quartermaster.model.time.instants import joined, to_end, to_instant, to_time
from quartermaster.model.time.text import describe_span
from quartermaster.model.units import format_with_units
from quartermaster.planner.overload.victim_selection import Claimant, OverloadedPool, outside
from quartermaster.services.billing import payments
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.entries import EntryRef

# What becomes of an entry: its part if it fits, here or elsewhere. None for a hold that does not.
Outcome = Part | Degradation | None


@dataclass(frozen=True)
class Decision:
    """What is to become of an entry that does not stay as it was."""

    claimant: Claimant
    outcome: Outcome
    effect: Effect
    # Why it is moved, eased or restored, for the record. It names no other tenant.
    why: str = ""


def decide(
    work: UnitOfWork, claimant: Claimant, before: Degradation | None, outcome: Outcome, cause: str
) -> Decision | None:
    """Describe what becomes of a part. Returns None if it stays as it was."""
    if outcome == (before or claimant.part):
        return None
    effect = Effect(
        kind="released",
        tenant=claimant.tenant,
        agreement=None,
        agreement_id=None,
        part=claimant.part.name,
        pool=claimant.part.placed_in,
    )
    if outcome is None:
        return Decision(claimant, outcome, effect)
    agreement = agreement_of(work, claimant)
    effect = replace(effect, agreement=agreement.key, agreement_id=agreement.agreement_id)
    if isinstance(outcome, Degradation):
        effect = replace(
            effect,
            kind="degraded" if takes_more(before, outcome.cuts) else "eased",
            degradation=replace(outcome, cuts=changes(before, outcome.cuts)),
        )
    elif outcome.pool == effect.pool:
        effect = replace(effect, kind="restored")
    else:
        effect = replace(effect, kind="moved", pool=outcome.placed_in)
        return Decision(claimant, outcome, effect, cause or (before.cause if before else ""))
    return Decision(claimant, outcome, effect)


def relieved(decisions: Iterable[Decision], why: str) -> list[Decision]:
    """Give this as the reason of the decisions that give room back."""
    return [replace(d, why=why) if d.effect.kind in ("restored", "eased") else d for d in decisions]


def carry_out(
    work: UnitOfWork, decisions: Sequence[Decision], lapsed: Sequence[tuple[str, str]] = ()
) -> None:
    """Store, announce and settle decisions, and end the degradations of `lapsed` parts."""
    for decision in decisions:
        _record(work, decision)
    keys = [each.effect.agreement for each in decisions if each.effect.agreement]
    # What has lapsed is settled while its cuts still spare it the cancellation fee.
    payments.update_for_cuts(work, [*keys, *(key for key, _ in lapsed)])
    for key, part in lapsed:
        work.records.degradations.put(key, part, None, work.now)


def _record(work: UnitOfWork, decision: Decision) -> None:
    claimant, outcome = decision.claimant, decision.outcome
    name, pool = claimant.part.name, claimant.part.placed_in
    place = EntryRef(claimant.id, pool, claimant.owner)
    if outcome is None:
        payments.release_holds(work, [place])
        return
    degradation = outcome if isinstance(outcome, Degradation) else None
    work.records.degradations.put(claimant.owner, name, degradation, work.now)
    agreement = agreement_of(work, claimant)
    if isinstance(outcome, Degradation):
        event, detail = Event.DEGRADED, _describe(outcome, work.ledgers[pool].pool.units)
        work.touch(place)
    elif outcome.pool == pool:
        event, detail = Event.RESTORED, f'Part "{name}" has its whole assurance again.'
        work.touch(place)
    else:
        event = Event.MOVED
        detail = f'Part "{name}" was moved from pool "{pool}" to "{outcome.pool}".'
        agreement = _move(work, agreement, place, outcome)
    work.audit(
        "site",
        f"agreement.{decision.effect.kind}",
        agreement.key,
        f"{decision.why} {detail}".lstrip(),
    )
    notify(work.records, agreement, event, detail, work.now)


def agreement_of(work: UnitOfWork, claimant: Claimant) -> Agreement:
    agreement = work.records.agreements.get(claimant.owner, work.now)
    if agreement is None:
        raise LookupError(f"The ledger entry {claimant.id} has no agreement.")
    return agreement


def _move(work: UnitOfWork, old: Agreement, place: EntryRef, part: Part) -> Agreement:
    parts = tuple(part if each.name == part.name else each for each in old.parts)
    new = replace(old, parts=parts, version=old.version + 1, changed_at=work.now)
    work.release([place])
    work.book_agreement(old, [part])
    work.records.agreements.supersede(old, new)
    return new


def _describe(degradation: Degradation, units: str) -> str:
    cuts = "; ".join(
        f"{format_with_units(cut.left, units)} {describe_span(cut.start, cut.end)}"
        for cut in degradation.cuts
    )
    return f'{degradation.cause} Part "{degradation.part}" is assured of at most {cuts}.'


def still_to_come(cuts: Iterable[Cut], now: datetime) -> tuple[Cut, ...]:
    return tuple(
        replace(cut, start=max(cut.start, now)) for cut in cuts if cut.end is None or now < cut.end
    )


def leaves_all_the_room(cut: Cut, pool: OverloadedPool, part: Part, tenant: str) -> bool:
    """Whether, somewhere in the cut, the pool has room for just what is left and no more."""
    so_far = outside(part, [Cut(cut.end, None, 0)]) if cut.end else part
    return so_far is not None and pool.room(so_far, tenant, cut.start) == cut.left


def changes(before: Degradation | None, cuts: Sequence[Cut]) -> tuple[Cut, ...]:
    """Return the pieces of these cuts that leave another amount than was left before."""
    earlier = before.cuts if before else ()
    edges = {to_instant(edge) for cut in earlier for edge in (cut.start, cut.end)}
    found: list[Cut] = []
    for cut in cuts:
        first, last = to_instant(cut.start), to_instant(cut.end)
        pieces = pairwise([first, *sorted(edge for edge in edges if first < edge < last), last])
        spans = joined(p for p in pieces if _left(before, to_time(p[0])) != cut.left)
        found += (Cut(to_time(start), to_end(end), cut.left) for start, end in spans)
    return tuple(found)


def takes_more(before: Degradation | None, cuts: Sequence[Cut]) -> bool:
    """Whether at any time the cuts leave less than was left before."""
    ends = [cut.end for cut in (before.cuts if before else ()) if cut.end]
    return any(
        cut.left < _left(before, time)
        for cut in cuts
        for time in (cut.start, *ends)
        if cut.start <= time and (cut.end is None or time < cut.end)
    )


def _left(degradation: Degradation | None, time: datetime) -> float:
    left = degradation.left_at(time) if degradation else None
    return inf if left is None else left
