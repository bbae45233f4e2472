"""Pools and settings, and changes to them, in the keys of the site file.

What the commands say about a certificate.
"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Any

from quartermaster.model.billing.prices import AuctionState
from quartermaster.model.certificates import Certificate, fingerprint
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Sharing
from quartermaster.model.time.text import format_duration
from quartermaster.model.units import format_amount


def describe_pool(before: Pool | None, after: Pool | None) -> str:
    old, new = (dict(_flat(asdict(pool))) if pool else {} for pool in (before, after))
    if before and after:
        return f"~ pool {after.name}: {_moves(old, new)}"
    sign, values = ("+", new) if after else ("-", old)
    name = values.pop("name").strip("'")
    return f"{sign} pool {name}: {', '.join(map(' '.join, values.items()))}"


def extras_of(pool: Pool) -> str:
    """What a plain pool does not have."""
    words = [pool.kind, *(f"{name} = {value}" for name, value in pool.attributes.items())]
    words += [f"{format_amount(d.capacity)} {d.units} of {n}" for n, d in pool.dimensions.items()]
    words += map(" ".join, _flat(asdict(pool.constraints)))
    return ", ".join(filter(None, [*words, "needs approval" if pool.approval else ""]))


def auction_text(auction: AuctionState | None) -> str:
    if auction is None:
        return ""
    return (
        f"{format_amount(auction.size)} {auction.units}, {auction.bids} "
        f"{'bid' if auction.bids == 1 else 'bids'}; a unit-hour costs {auction.price:f} "
        f"{auction.currency}, or {auction.lease_price:f} on a lease"
    )


def describe_settings(before: Settings, after: Settings) -> Iterator[str]:
    pairs = {"negotiation": (before.allowance, after.allowance)}
    for tenant in sorted({*before.allowances, *after.allowances}):
        pairs[f"negotiation of {tenant}"] = before.allowance_of(tenant), after.allowance_of(tenant)
        if (tenant in before.allowances) != (tenant in after.allowances):
            yield f"{'+' if tenant in after.allowances else '-'} limits of its own for {tenant}"
    for label, (old, new) in pairs.items():
        if old != new:
            yield f"~ {label}: {_moves(dict(_flat(asdict(old))), dict(_flat(asdict(new))))}"
    for tenant in sorted({*before.priorities, *after.priorities}):
        was, now = (settings.priorities.get(tenant, 0) for settings in (before, after))
        if was != now:
            yield f"~ tenant {tenant}: priority {was} -> {now}"
    if before.require_signatures != after.require_signatures:
        move = "false -> true" if after.require_signatures else "true -> false"
        yield f"~ security: require_signatures {move}"
    rates = {"security": (before.rate_limit, after.rate_limit)}
    for tenant in sorted({*before.rate_limits, *after.rate_limits}):
        rates[f"tenant {tenant}"] = before.rate_limits.get(tenant), after.rate_limits.get(tenant)
    for label, pair in rates.items():
        if moved := _moves(*(dict(_flat({"rate_limit": rate})) for rate in pair)):
            yield f"~ {label}: {moved}"
    tables = {
        f"enforcement of {pool}": (before.enforcement.get(pool), after.enforcement.get(pool))
        for pool in sorted({*before.enforcement, *after.enforcement})
    }
    others: dict[str, tuple[Any, Any]] = {
        "guarantees": (before.credits, after.credits),
        "market": (before.tariff, after.tariff),
        "broker": (before.brokering, after.brokering),
        "retention": (before.retention, after.retention),
    }
    for label, sides in {**tables, **others}.items():
        if moved := _moves(*(dict(_flat(asdict(side))) if side else {} for side in sides)):
            yield f"~ {label}: {moved}"
    old_rules, new_rules = (_rules(settings.sharing) for settings in (before, after))
    yield from (f"- {rule}" for rule in old_rules if rule not in new_rules)
    yield from (f"+ {rule}" for rule in new_rules if rule not in old_rules)
    yield from (f"- callback {u}" for u in before.callback_urls if u not in after.callback_urls)
    yield from (f"+ callback {u}" for u in after.callback_urls if u not in before.callback_urls)


def _rules(sharing: Sharing) -> list[str]:
    members = (f'{tenant} as a member of "{of}"' for tenant, of in sharing.members.items())
    return [*map(str, sharing.quotas), *map(str, sharing.slas), *members]


def _moves(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    pairs = ((key, old.get(key, "none"), new.get(key, "none")) for key in {**old, **new})
    return ", ".join(f"{key} {was} -> {now}" for key, was, now in pairs if was != now)


def _flat(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys and their values, less those that are not set."""
    for key, value in table.items():
        match value:
            case dict():
                yield from _flat(value, f"{prefix}{key}.")
            case None | False | "" | ():
                pass
            case True:
                yield prefix + key, "true"
            case timedelta():
                yield prefix + key, format_duration(value)
            case Decimal() | StrEnum():
                yield prefix + key, str(value)
            case int() | float():
                yield prefix + key, format_amount(value)
            case _:
                yield prefix + key, repr(value)


@dataclass(frozen=True)
class CertificateView:
    fingerprint: str
    subject: str
    expires: datetime


def view_of(certificate: Certificate) -> CertificateView:
    subject = certificate.subject.rfc4514_string()
    return CertificateView(fingerprint(certificate), subject, certificate.not_valid_after_utc)
