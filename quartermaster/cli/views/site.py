"""Describe pools, certificates, and changes to settings in the keys of the site file."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from quartermaster.model.billing.prices import AuctionState
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Sharing
from quartermaster.model.time.text import format_duration
from quartermaster.model.units import format_amount, format_with_units

if TYPE_CHECKING:
    from quartermaster.model.certificates import Certificate


def describe_pool(before: Pool | None, after: Pool | None) -> str:
    old, new = _keys_of(before), _keys_of(after)
    if before and after:
        return f"~ pool {after.name}: {_differences(old, new)}"
    sign, values = ("+", new) if after else ("-", old)
    name = values.pop("name").strip("'")
    return f"{sign} pool {name}: {', '.join(map(' '.join, values.items()))}"


def pool_details(pool: Pool) -> str:
    """List a pool's kind, attributes, dimensions, constraints, grace and need for approval."""
    words = [pool.kind, *(f"{name} = {value}" for name, value in pool.attributes.items())]
    words += [
        f"{format_with_units(d.capacity, d.units)} of {n}" for n, d in pool.dimensions.items()
    ]
    words += map(" ".join, _flatten(asdict(pool.constraints)))
    words += [f"grace {format_duration(pool.grace)}"] if pool.grace != Pool.grace else []
    return ", ".join(filter(None, [*words, "needs approval" if pool.approval else ""]))


def auction_text(auction: AuctionState | None) -> str:
    if auction is None:
        return ""
    return (
        f"{format_with_units(auction.size, auction.units)}, {auction.bids} "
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
            yield f"~ {label}: {_differences(_keys_of(old), _keys_of(new))}"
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
        if changed := _differences(*(dict(_flatten({"rate_limit": rate})) for rate in pair)):
            yield f"~ {label}: {changed}"
    tables = {
        f"enforcement of {pool}": (before.enforcement.get(pool), after.enforcement.get(pool))
        for pool in sorted({*before.enforcement, *after.enforcement})
    }
    meters = {
        f"meter of {pool}": (before.meters.get(pool), after.meters.get(pool))
        for pool in sorted({*before.meters, *after.meters})
    }
    old_pools, new_pools = _by_pool(before), _by_pool(after)
    for pool in sorted({*old_pools, *new_pools}):
        if changed := _differences(old_pools.get(pool, {}), new_pools.get(pool, {})):
            yield f"~ pool {pool}: {changed}"
    if changed := _differences(_market(before), _market(after)):
        yield f"~ market: {changed}"
    others: dict[str, tuple[Any, Any]] = {
        "guarantees": (before.credits, after.credits),
        "broker": (before.brokering, after.brokering),
        "notices": (before.notices, after.notices),
        "oidc": (before.oidc, after.oidc),
        "retention": (before.retention, after.retention),
    }
    for label, sides in {**tables, **meters, **others}.items():
        if changed := _differences(*map(_keys_of, sides)):
            yield f"~ {label}: {changed}"
    old_rules, new_rules = (_rules(settings.sharing) for settings in (before, after))
    yield from (f"- {rule}" for rule in old_rules if rule not in new_rules)
    yield from (f"+ {rule}" for rule in new_rules if rule not in old_rules)
    yield from (f"- callback {u}" for u in before.callback_urls if u not in after.callback_urls)
    yield from (f"+ callback {u}" for u in after.callback_urls if u not in before.callback_urls)


def _by_pool(settings: Settings) -> dict[str, dict[str, str]]:
    """Collect the settings that the site file writes in a pool's table."""
    tariff = settings.tariff
    found = {pool: {"price": str(rate)} for pool, rate in tariff.rates.items()}
    tables: dict[str, Mapping[str, Any]] = {
        "auction": tariff.auctions,
        "release_idle": settings.idle_release,
    }
    for key, table in tables.items():
        for pool, record in table.items():
            found.setdefault(pool, {}).update(_flatten({key: asdict(record)}))
    return found


def _market(settings: Settings) -> dict[str, str]:
    """Leave out what `_by_pool` has."""
    return dict(_flatten(asdict(settings.tariff) | {"rates": None, "auctions": None}))


def _rules(sharing: Sharing) -> list[str]:
    members = (f'{tenant} as a member of "{of}"' for tenant, of in sharing.members.items())
    return [*map(str, sharing.quotas), *map(str, sharing.slas), *members]


def _differences(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    pairs = ((key, old.get(key, "none"), new.get(key, "none")) for key in {**old, **new})
    return ", ".join(f"{key} {was} -> {now}" for key, was, now in pairs if was != now)


def _keys_of(record: Any) -> dict[str, str]:
    return dict(_flatten(asdict(record))) if record else {}


def _flatten(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield dotted keys and their values as text, leaving out those that are not set."""
    for key, value in table.items():
        match value:
            case dict():
                yield from _flatten(value, f"{prefix}{key}.")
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


def certificate_view(certificate: "Certificate") -> CertificateView:
    from quartermaster.model.certificates import fingerprint

    subject = certificate.subject.rfc4514_string()
    return CertificateView(fingerprint(certificate), subject, certificate.not_valid_after_utc)
