"""The next version of a brokered agreement."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from quartermaster.broker.coreservation.rates import with_rates
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, earliest
from quartermaster.model.agreements.negotiations import Proposal
from quartermaster.model.billing.prices import Price
from quartermaster.model.notifications import Event
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.sub_agreements import Amendment


def moved(
    work: UnitOfWork,
    old: Agreement,
    pools: Mapping[str, str],
    sites: Mapping[str, str],
    price: Price | None,
    shares: Sequence[Proposal] = (),
) -> Agreement:
    """Store and return the next version, with the named parts in these pools and sites.

    `shares` are the sites' offers behind a new price.
    """
    new = replace(
        old,
        parts=tuple(replace(part, pool=pools.get(part.name, part.pool)) for part in old.parts),
        sites={**old.sites, **sites},
        price=price,
        version=old.version + 1,
        changed_at=work.now,
    )
    if shares:
        new = with_rates(work.records, new, shares, work.now, old)
    work.records.agreements.supersede(old, new)
    for was, part in zip(old.parts, new.parts, strict=True):
        if part.name in sites:
            detail = (
                f'Part "{part.name}" was moved from pool "{was.pool}" at "{old.sites[part.name]}" '
                f'to pool "{part.pool}" at "{sites[part.name]}".'
            )
            work.audit("site", "agreement.moved", new.key, detail)
            notify(work.records, new, Event.MOVED, detail, work.now)
    return new


def amended(
    work: UnitOfWork, old: Agreement, replaced: Collection[str], change: Amendment
) -> Agreement:
    """Store and return the next version, with one site's parts replaced by the change."""
    terms, held = change.proposal.offer, change.tender.proposal
    names = {part.name for part in held.offer.parts}
    parts = {part.name: part for part in old.parts if part.name not in replaced}
    parts |= {part.name: part for part in terms.parts if part.name in names}
    order = {part.name: nth for nth, part in enumerate(terms.parts)}
    new = replace(
        old,
        parts=tuple(sorted(parts.values(), key=lambda part: order.get(part.name, len(order)))),
        sites={**{n: site for n, site in old.sites.items() if n not in replaced}, **held.sites},
        price=change.proposal.price,
        expiration_time=terms.expiration_time or old.expiration_time,
        version=old.version + 1,
        changed_at=work.now,
        degradations=tuple(each for each in old.degradations if each.part not in replaced),
        **{name: getattr(terms, name) for name in ("ignored", "zone_rules", "foreign")},
    )
    is_short_lived = old.termination_time != old.last_moment
    time = earliest(old.termination_time if is_short_lived else None, new.last_moment)
    new, records = replace(new, termination_time=time), work.records
    new = with_rates(records, new, [held], change.tender.made_at or work.now, old)
    records.agreements.supersede(old, new)
    records.entries.renew(new.key, time)
    for name in replaced:
        records.degradations.put(new.key, name, None, work.now)
    records.negotiations.commit(change.negotiation, change.proposal.id, change.commit_id)
    caller = Account(new.tenant, member=Account(change.actor or new.tenant))
    work.audit(caller, "agreement.change", new.key, f"version {new.version}")
    notify(records, new, Event.TERMS_CHANGED, f"Version {new.version}.", work.now)
    return new
