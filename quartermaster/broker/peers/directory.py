"""What the peers publish, and the pools that a broker shows for it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial, reduce
from weakref import WeakKeyDictionary

from quartermaster.broker.context import BrokerContext, peers_unavailable
from quartermaster.broker.peers.client import PeerClient
from quartermaster.model import limits
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.peers import Peer
from quartermaster.model.pools import Dimension, Pool
from quartermaster.model.sharing import Entitlement
from quartermaster.model.units import conversion
from quartermaster.services.site import Site

_FRESH_FOR = timedelta(seconds=10)
# Callers choose their routes, so there must be an end to them.
_REMEMBERED = 1024


@dataclass(frozen=True)
class Published:
    pools: tuple[Pool, ...]
    entitlements: tuple[Entitlement, ...]
    at: datetime


# By route too: what a peer has depends on which brokers it may not ask. None: it did not answer.
_MEMORY: WeakKeyDictionary[Site, dict[tuple[Peer, tuple[str, ...]], Published | None]]
_MEMORY = WeakKeyDictionary()


class Directory:
    def __init__(self, context: BrokerContext) -> None:
        self._context, self._own = context, context.own_pools
        self._keys = {name: (peer, context.passed) for name, peer in context.peers.items()}
        self._memory = _MEMORY.setdefault(context.site, {})
        if len(self._memory) > _REMEMBERED:
            self._memory.clear()

    def fetch(self, name: str, client: PeerClient) -> Published:
        """Return what a peer publishes, less pools named like local ones. Runs in a task."""
        if (found := self._fresh(name)) is None:
            self._memory.setdefault(self._keys[name], None)
            pools, rules = tuple(client.pools()), tuple(client.entitlements())
            found = self._memory[self._keys[name]] = Published(pools, rules, self._context.now)
        return replace(found, pools=self._unshadowed(found.pools))

    def known(self, name: str) -> tuple[Pool, ...] | None:
        """Return a peer's pools as last heard, however long ago, or None if never."""
        if remembered := self._memory.get(self._keys[name]):
            return self._unshadowed(remembered.pools)
        # What is stored came by no route, and so may have come through the caller.
        stored = None if self._context.passed else self._context.records[name].pools
        return None if stored is None else self._unshadowed(stored)

    def refresh(self, *, patiently: bool = False) -> None:
        """Fetch what is stale. Wait in full only for a peer that was never tried."""
        context = self._context
        tasks = {name: partial(self.fetch, name) for name in self._keys if not self._fresh(name)}
        if patiently or not all(map(self._was_tried, tasks)):
            context.ask(tasks)
        else:
            context.send(tasks)
        self.store()

    def store(self) -> None:
        context = self._context
        heard = {name: found.pools for name in self._keys if (found := self._fresh(name))}
        if not context.passed:
            changed = (name for name in heard if heard[name] != context.records[name].pools)
            context.update_records({name: partial(replace, pools=heard[name]) for name in changed})

    def pools(self) -> list[Pool]:
        """Return the local pools, and one merged pool for each name among the peers'."""
        by_name: dict[str, list[Pool]] = {name: [pool] for name, pool in self._own.items()}
        for name in sorted(self._keys):
            for pool in self.known(name) or ():
                by_name.setdefault(pool.name, []).append(pool)
        return [reduce(_joined, by_name[name]) for name in sorted(by_name)]

    def _fresh(self, name: str) -> Published | None:
        found = self._memory.get(self._keys[name])
        return found if found and abs(self._context.now - found.at) < _FRESH_FOR else None

    def _was_tried(self, name: str) -> bool:
        has_failed = self._context.records[name].problem is not None
        return self._keys[name] in self._memory or has_failed or self.known(name) is not None

    def _unshadowed(self, pools: Iterable[Pool]) -> tuple[Pool, ...]:
        return tuple(pool for pool in pools if pool.name not in self._own)


def list_pools(context: BrokerContext) -> list[Pool]:
    directory = Directory(context)
    directory.refresh()
    pools = directory.pools()
    if context.peers and not pools and all(directory.known(name) is None for name in context.peers):
        raise peers_unavailable(*context.peers)
    return pools


def ruled_pools(context: BrokerContext, tenant: str) -> dict[str, Pool]:
    """Return the peers' pools in which the broker has a rule for the tenant."""
    rules = context.settings.sharing.rules_for(tenant)
    if not (names := {rule.pool for rule in rules} - context.own_pools.keys()):
        return {}
    directory = Directory(context)
    directory.refresh()
    return {pool.name: pool for pool in directory.pools() if pool.name in names}


def refresh(site: Site, now: datetime) -> None:
    """Refresh the peers' stored records, so that they stay current while nobody asks."""
    Directory(BrokerContext(site, now)).refresh(patiently=True)


def _joined(first: Pool, other: Pool) -> Pool:
    """Merge two pools. Capacities add up, and an attribute stays unless they disagree."""
    dimensions = {**other.dimensions, **first.dimensions}
    for name in first.dimensions.keys() & other.dimensions.keys():
        dimensions[name] = _added(first.dimensions[name], other.dimensions[name])
    attributes = {**first.attributes, **other.attributes}
    sizes = (Dimension(pool.capacity, pool.units) for pool in (first, other))
    return replace(
        first,
        capacity=_added(*sizes).capacity,
        assurance=min(first.assurance, other.assurance),
        attributes={k: v for k, v in attributes.items() if first.attributes.get(k, v) == v},
        dimensions=dimensions,
        constraints=first.constraints if first.constraints == other.constraints else Constraints(),
        approval=first.approval and other.approval,
    )


def _added(first: Dimension, other: Dimension) -> Dimension:
    with suppress(InvalidOffer):
        total = first.capacity + other.capacity * conversion(other.units, first.units)
        return Dimension(min(total, limits.VALUE), first.units)
    return first
