"""Allotments as ResourceQuotas: one for each pool and namespace, the sum of what is live."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from fractions import Fraction

from cachetools.func import ttl_cache

from quartermaster.enforcement.backend import ActualState, BackendError
from quartermaster.enforcement.kubernetes.api import Api, Outdated
from quartermaster.enforcement.kubernetes.pods import evict
from quartermaster.enforcement.kubernetes.quotas import (
    QuotaUnits,
    ResourceQuota,
    Shares,
    ceiling,
    quota_name,
    total,
)
from quartermaster.model.delivery.bursts import Headroom, Reading
from quartermaster.model.delivery.enforcement import Allotment, KubernetesSetup
from quartermaster.model.errors import InvalidSite
from quartermaster.model.log_events import LogEvent
from quartermaster.model.pools import Pool

_NAMESPACE = re.compile("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_NAMESPACE_RULE = "A namespace has up to 63 lower-case letters, digits and hyphens."
_SERVER = re.compile(r"https://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w./:-]*)?", re.ASCII)
# The quota controller writes to a quota whenever a pod comes or goes.
_ATTEMPTS = 8

log = logging.getLogger(__name__)


class Kubernetes:
    def __init__(self, pool: Pool, setup: KubernetesSetup) -> None:
        if not _SERVER.fullmatch(setup.server):
            raise InvalidSite(f'Pool "{pool.name}": server must be a URL like https://host:6443.')
        for tenant, namespace in setup.identities.items():
            if not _NAMESPACE.fullmatch(namespace):
                raise InvalidSite(
                    f'Pool "{pool.name}": identities.{tenant} is {namespace!r}. {_NAMESPACE_RULE}'
                )
        self._api = Api(setup)
        self._units = QuotaUnits(pool, setup)
        self._name = quota_name(pool.name)
        self._listed = set(setup.identities.values())

    def report(self, known: list[Allotment], now: datetime) -> dict[str, ActualState]:
        """Report the allotments, and keep a quota in namespaces that have none."""
        allotments = {each.name: each for each in known}
        expected = defaultdict(set)
        for each in known:
            expected[each.identity].add(each.name)
        cluster = self._quotas()
        states: dict[str, ActualState] = {}
        for namespace in sorted(filter(_NAMESPACE.fullmatch, {*cluster, *self._listed, *expected})):
            quotas = cluster[namespace]
            own = self._own(quotas, namespace)
            if own.is_stored or namespace in self._listed or expected[namespace]:
                for name in own.shares:
                    actual = self._actual_state(quotas, own, name, allotments.get(name))
                    is_doubled = name in states
                    states[name] = ActualState(actual.amount, False) if is_doubled else actual
                try:
                    self._guard(quotas, own, expected[namespace], now)
                except BackendError as error:
                    # One tenant's namespace must not hold up the others.
                    _warn(namespace, str(error))
        return states

    def demand(self, running: list[Allotment], now: datetime) -> dict[str, Reading]:
        return {}

    def keep_headroom(
        self, allotments: list[Allotment], headroom: list[Headroom], now: datetime
    ) -> None:
        """Nothing to do."""

    def provide(self, allotment: Allotment, now: datetime) -> None:
        name, namespace = allotment.name, allotment.identity
        if not _NAMESPACE.fullmatch(namespace):
            raise BackendError(
                f"{namespace!r} cannot be a namespace. {_NAMESPACE_RULE} Give the tenant one "
                "under identities."
            )
        holders = self._holders(name)
        for other in holders.keys() - {namespace}:
            self._take_from(other, name, now)
        share = self._units.share(allotment)
        quotas = self._rewrite(namespace, lambda shares: shares | {name: share})
        own = self._own(quotas, namespace)
        if any(share.get(key, 0) < had for key, had in holders.get(namespace, {}).items()):
            evict(self._api, namespace, own.hard, now)
        elif tight := [key for key in own.hard if ceiling(quotas, key) < own.hard[key]]:
            raise BackendError(
                f'Another ResourceQuota in "{namespace}" allows less {tight[0]} than is booked. '
                "Raise it, or take that key out of it."
            )

    def withdraw(self, name: str, now: datetime) -> bool:
        done = [self._take_from(namespace, name, now) for namespace in self._holders(name)]
        return all(done)

    def clean_up(self, allotment: Allotment, now: datetime) -> bool:
        """Do nothing: the next tenant has another namespace."""
        return True

    def _quotas(self, path: str = "resourcequotas") -> defaultdict[str, list[ResourceQuota]]:
        by_namespace = defaultdict(list)
        for quota in map(ResourceQuota, self._api.items(path)):
            by_namespace[quota.namespace].append(quota)
        return by_namespace

    def _own(self, quotas: list[ResourceQuota], namespace: str) -> ResourceQuota:
        stored = next((quota for quota in quotas if quota.name == self._name), None)
        return stored or ResourceQuota.new(self._name, namespace)

    def _holders(self, name: str) -> dict[str, dict[str, int]]:
        """Return the allotment's share, by the namespace that has it."""
        own = (self._own(quotas, namespace) for namespace, quotas in self._quotas().items())
        return {quota.namespace: quota.shares[name] for quota in own if name in quota.shares}

    def _is_summed(self, quotas: list[ResourceQuota], own: ResourceQuota) -> bool:
        return own.hard == {key: total(quotas, key) for key in self._units.keys}

    def _actual_state(
        self,
        quotas: list[ResourceQuota],
        own: ResourceQuota,
        name: str,
        allotment: Allotment | None,
    ) -> ActualState:
        share, main = own.shares[name], self._units.main_key
        # What a lower quota keeps from the namespace, its allotments lose in proportion.
        usable = min(
            ceiling(quotas, key) / granted if (granted := total(quotas, key)) else Fraction(1)
            for key in self._units.keys
        )
        amount = self._units.in_pool_units(share.get(main, 0) * usable)
        if allotment is None:
            return ActualState(amount)
        is_right = share == self._units.share(allotment)
        if is_right and usable == 1:
            amount = allotment.amount
        # An amount that differs speaks for itself, and its dimensions differ with it.
        is_resized = share.get(main) != self._units.share(allotment)[main]
        is_in_place = own.namespace == allotment.identity and self._is_summed(quotas, own)
        return ActualState(amount, is_in_place and (is_right or is_resized))

    def _guard(
        self, quotas: list[ResourceQuota], own: ResourceQuota, expected: set[str], now: datetime
    ) -> None:
        """Keep a quota in the namespace even with no allotment, and its pods within that."""
        if not own.is_stored:
            # With their names, so that the pods of one that has ended meanwhile are still found.
            self._rewrite(own.namespace, lambda shares: {name: {} for name in expected} | shares)
        elif not self._is_summed(quotas, own):
            self._rewrite(own.namespace, lambda shares: shares)
        elif own.is_exceeded and own.shares and expected <= own.shares.keys():
            # Pods that came while the quota was away, judged once all its allotments are back.
            is_whole = all(share for quota in quotas for share in quota.shares.values())
            if is_whole:
                evict(self._api, own.namespace, own.hard, now)

    def _take_from(self, namespace: str, name: str, now: datetime) -> bool:
        """Withdraw an allotment. Its name stays until its pods are gone, in case of a crash."""
        quotas = self._rewrite(namespace, lambda shares: shares | {name: {}})
        if not evict(self._api, namespace, self._own(quotas, namespace).hard, now):
            return False
        self._rewrite(namespace, lambda shares: {k: v for k, v in shares.items() if k != name})
        return True

    def _rewrite(self, namespace: str, change: Callable[[Shares], Shares]) -> list[ResourceQuota]:
        """Change the namespace's shares, retrying on conflict, and return its new quotas."""
        for _ in range(_ATTEMPTS):
            try:
                return self._try_to_rewrite(namespace, change)
            except Outdated:
                continue
        raise BackendError(f'The quotas in "{namespace}" keep changing while they are written.')

    def _try_to_rewrite(
        self, namespace: str, change: Callable[[Shares], Shares]
    ) -> list[ResourceQuota]:
        path = f"namespaces/{namespace}/resourcequotas"
        found = self._quotas(path)[namespace]
        own = self._own(found, namespace)
        before = [own, *(quota for quota in found if quota is not own)]
        changed = [own.with_shares(change(own.shares)), *before[1:]]
        sums = {key: total(changed, key) for key in self._units.keys}
        after = [changed[0].with_hard(sums)] + [
            quota.with_hard({key: sums.get(key, had) for key, had in quota.hard.items()})
            if quota.is_ours
            else quota
            for quota in changed[1:]
        ]
        for old, new in zip(before, after, strict=True):
            if not old.is_stored:
                self._api.call("POST", path, new.document)
            elif (old.hard, old.shares) != (new.hard, new.shares):
                self._api.call("PUT", f"{path}/{new.name}", new.document)
        return after


@ttl_cache(ttl=300)
def _warn(namespace: str, problem: str) -> None:
    """Log the problem. Cached, so that it is said once in five minutes and not at each pass."""
    log.warning(LogEvent("namespace_unguarded", namespace=namespace, problem=problem))
