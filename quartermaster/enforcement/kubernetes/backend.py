"""Allotments as ResourceQuotas: one for each pool and namespace, the sum of the live limits."""

import logging
import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from fractions import Fraction
from functools import partial
from threading import Lock

from cachetools import LRUCache
from cachetools.func import ttl_cache

from quartermaster.enforcement.backend import ActualState, BackendError
from quartermaster.enforcement.cluster_health import ClusterHealth
from quartermaster.enforcement.kubernetes.api import Api, Forbidden, Outdated
from quartermaster.enforcement.kubernetes.demand import measure, readings
from quartermaster.enforcement.kubernetes.gpus import is_negated
from quartermaster.enforcement.kubernetes.nodes import cluster_health
from quartermaster.enforcement.kubernetes.pods import evict
from quartermaster.enforcement.kubernetes.quotas import (
    QuotaUnits,
    ResourceQuota,
    Share,
    Shares,
    ceiling,
    quota_name,
    total_amount,
    total_limit,
    with_other_types,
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
# After this long, the remaining limits are left to the next pass, so that no floor waits for them.
_LIMITS_SECONDS = 5
# A list of Nodes is large, so it is kept for this long.
_HEALTH_AGE = timedelta(seconds=30)

_health = LRUCache[tuple[Pool, KubernetesSetup], tuple[datetime, ClusterHealth | None]](1000)
_health_lock = Lock()

log = logging.getLogger(__name__)


def knows_namespace(setup: KubernetesSetup, namespace: str, timeout: float) -> bool | None:
    """Whether the server may write quotas in this namespace. None if Kubernetes does not say."""
    if not _NAMESPACE.fullmatch(namespace):
        return False
    # Kubernetes checks the right before it finds that there is no such quota.
    path = f"namespaces/{namespace}/resourcequotas/qm-check?dryRun=All"
    try:
        Api(setup, timeout).call("PUT", path, {"metadata": {"name": "qm-check"}})
    except Forbidden:
        return False
    except BackendError as error:
        return True if isinstance(error, Outdated) else None
    return True


class Kubernetes:
    def __init__(self, pool: Pool, setup: KubernetesSetup) -> None:
        if not _SERVER.fullmatch(setup.server):
            raise InvalidSite(f'Pool "{pool.name}": server must be a URL like https://host:6443.')
        for tenant, namespace in setup.identities.items():
            if not _NAMESPACE.fullmatch(namespace):
                raise InvalidSite(
                    f'Pool "{pool.name}": identities.{tenant} is {namespace!r}. {_NAMESPACE_RULE}'
                )
        self._pool, self._api = pool, Api(setup)
        self._units = QuotaUnits(pool, setup)
        self._name = quota_name(pool.name)
        self._listed = set(setup.identities.values())
        # By namespace: the quotas as last reported, and what measuring found for the operator.
        self._cluster: defaultdict[str, list[ResourceQuota]] = defaultdict(list)
        self._problems: dict[str, str] = {}

    def report(self, known: list[Allotment], now: datetime) -> dict[str, ActualState]:
        """Report the allotments, and keep a quota in namespaces that have none."""
        allotments = {each.name: each for each in known}
        expected = defaultdict(set)
        for each in known:
            expected[each.identity].add(each.name)
        cluster = self._cluster = self._quotas()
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
        found, self._problems = dict[str, Reading](), {}
        for namespace, allotments in _by_namespace(running).items():
            quotas = self._cluster[namespace]
            if (own := self._own(quotas, namespace)).is_stored:
                requested = measure(self._api, own, self._units.keys, now)
                found |= readings(requested.by_key, allotments, quotas, self._units)
                if requested.problem:
                    self._problems[namespace] = requested.problem
        return found

    def health(self, now: datetime) -> ClusterHealth | None:
        key = self._pool, self._api.setup
        with _health_lock:
            read_at, health = _health.get(key, (None, None))
        if read_at is None or not read_at <= now < read_at + _HEALTH_AGE:
            try:
                health = cluster_health(self._api, self._units)
            except Forbidden:
                # Listing Nodes is optional, and `apply` says what is lost without it.
                health = None
            with _health_lock:
                _health[key] = now, health
        return health

    def keep_headroom(
        self, allotments: list[Allotment], headroom: list[Headroom], now: datetime
    ) -> None:
        """Bring the quotas to the limits. No room is set aside: tenants' pods preempt for it."""
        problems, deadline = dict(self._problems), time.monotonic() + _LIMITS_SECONDS
        for namespace, own in _by_namespace(allotments).items():
            if time.monotonic() < deadline:
                try:
                    self._set_limits(namespace, own, now)
                except BackendError as error:
                    problems[namespace] = str(error)
        if problems:
            more = f" {len(problems)} namespaces have problems." if len(problems) > 1 else ""
            raise BackendError(problems[min(problems)] + more)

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
        had = holders.get(namespace, Share()).limit
        if any(share.limit.get(key, 0) < limit for key, limit in had.items()):
            evict(self._api, namespace, self._own(quotas, namespace).hard, now)
        else:
            self._check_other_quotas(namespace, quotas, total_amount)

    def withdraw(self, name: str, now: datetime) -> bool:
        done = [self._take_from(namespace, name, now) for namespace in self._holders(name)]
        return all(done)

    def clean_up(self, allotment: Allotment, now: datetime) -> bool:
        """Do nothing: the next tenant has another namespace."""
        return True

    def _set_limits(self, namespace: str, allotments: list[Allotment], now: datetime) -> None:
        quotas = self._cluster[namespace]
        limits = {each.name: self._units.share(each).limit for each in allotments}
        shares = self._own(quotas, namespace).shares
        if _with_limits(limits, shares) != shares:
            quotas = self._rewrite(namespace, partial(_with_limits, limits))
            self._cluster[namespace] = quotas
            own = self._own(quotas, namespace)
            if _is_whole(quotas, own, set(limits)) and self._is_exceeded(own, now):
                evict(self._api, namespace, own.hard, now)
        self._check_other_quotas(namespace, quotas, total_limit)

    def _check_other_quotas(
        self,
        namespace: str,
        quotas: list[ResourceQuota],
        total: Callable[[list[ResourceQuota], str], Fraction],
    ) -> None:
        others = [quota for quota in quotas if not quota.is_ours]
        for key in self._units.keys:
            caps = [cap for quota in others if (cap := quota.cap(key)) is not None]
            if caps and min(caps) < total(quotas, key):
                raise BackendError(
                    f'Another ResourceQuota in "{namespace}" allows less {key} than is booked. '
                    "Raise it, or take that key out of it."
                )

    def _quotas(self, path: str = "resourcequotas") -> defaultdict[str, list[ResourceQuota]]:
        by_namespace = defaultdict(list)
        for quota in map(ResourceQuota, self._api.items(path)):
            by_namespace[quota.namespace].append(quota)
        return by_namespace

    def _own(self, quotas: list[ResourceQuota], namespace: str) -> ResourceQuota:
        stored = next((quota for quota in quotas if quota.name == self._name), None)
        return stored or ResourceQuota.new(self._name, namespace)

    def _holders(self, name: str) -> dict[str, Share]:
        """Return the allotment's share, by the namespace that has it."""
        own = (self._own(quotas, namespace) for namespace, quotas in self._quotas().items())
        return {quota.namespace: quota.shares[name] for quota in own if name in quota.shares}

    def _is_summed(self, quotas: list[ResourceQuota], own: ResourceQuota) -> bool:
        sums = {key: total_limit(quotas, key) for key in self._units.keys}
        return own.hard == with_other_types(sums, quotas)

    def _actual_state(
        self,
        quotas: list[ResourceQuota],
        own: ResourceQuota,
        name: str,
        allotment: Allotment | None,
    ) -> ActualState:
        share, main = own.shares[name].amount, self._units.main_key
        # What a lower quota keeps from the namespace, its allotments lose in proportion.
        usable = min(
            min(ceiling(quotas, key) / granted, Fraction(1))
            if (granted := total_amount(quotas, key))
            else Fraction(1)
            for key in self._units.keys
        )
        amount = self._units.in_pool_units(share.get(main, 0) * usable)
        if allotment is None:
            return ActualState(amount)
        is_right = share == (due := self._units.share(allotment).amount)
        if is_right and usable == 1:
            amount = allotment.amount
        # An amount that differs speaks for itself, and its dimensions differ with it.
        is_resized = share.get(main) != due[main]
        is_in_place = own.namespace == allotment.identity and self._is_summed(quotas, own)
        return ActualState(amount, is_in_place and (is_right or is_resized))

    def _guard(
        self, quotas: list[ResourceQuota], own: ResourceQuota, expected: set[str], now: datetime
    ) -> None:
        """Keep a quota in the namespace even with no allotment, and its pods within that."""
        if not own.is_stored:
            # With their names, so that the pods of one that has ended meanwhile are still found.
            self._rewrite(own.namespace, lambda shares: dict.fromkeys(expected, Share()) | shares)
        elif not self._is_summed(quotas, own):
            self._rewrite(own.namespace, lambda shares: shares)
        elif _is_whole(quotas, own, expected) and self._is_exceeded(own, now):
            # Pods that came while the quota was away or was being lowered.
            evict(self._api, own.namespace, own.hard, now)

    def _is_exceeded(self, own: ResourceQuota, now: datetime) -> bool:
        """Whether the pods exceed the quota or, which Kubernetes does not count, a GPU type."""
        if own.is_exceeded or self._api.setup.gpu_type is None:
            return own.is_exceeded
        found = measure(self._api, own, self._units.keys, now).by_key
        if all(found[key].demand <= amount for key, amount in own.hard.items()):
            return False
        # The pods were listed after the quota, which another pool may have raised since.
        quotas = self._quotas(f"namespaces/{own.namespace}/resourcequotas")[own.namespace]
        return self._own(quotas, own.namespace).hard == own.hard

    def _take_from(self, namespace: str, name: str, now: datetime) -> bool:
        """Withdraw an allotment. Its name stays until its pods are gone, in case of a crash."""
        quotas = self._rewrite(namespace, lambda shares: shares | {name: Share()})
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
        sums = {key: total_limit(changed, key) for key in self._units.keys}
        hards = [sums] + [
            {key: sums.get(key, had) for key, had in quota.hard.items()} for quota in changed[1:]
        ]
        after = [
            quota.with_hard(with_other_types(hard, changed)) if quota.is_ours else quota
            for quota, hard in zip(changed, hards, strict=True)
        ]
        for old, new in zip(before, after, strict=True):
            if not old.is_stored:
                self._api.call("POST", path, new.document)
            elif (old.hard, old.shares) != (new.hard, new.shares):
                self._api.call("PUT", f"{path}/{new.name}", new.document)
        return after


def _by_namespace(allotments: list[Allotment]) -> dict[str, list[Allotment]]:
    grouped = defaultdict(list)
    for each in allotments:
        grouped[each.identity].append(each)
    return grouped


def _with_limits(limits: dict[str, dict[str, int]], shares: Shares) -> Shares:
    """Change the shares' limits. One that is lost or on its way out is not brought back."""
    return {
        name: replace(share, limit=limits[name]) if share.amount and name in limits else share
        for name, share in shares.items()
    }


def _is_whole(quotas: list[ResourceQuota], own: ResourceQuota, expected: set[str]) -> bool:
    """Whether all of a namespace's allotments are in its quotas, so that pods can be judged."""
    has_own = bool(own.shares) and expected <= own.shares.keys()
    # After the pool's keys have changed, its shares have none of the new ones yet.
    keys = {key for key in own.hard if not is_negated(key)}
    has_own &= all(keys <= share.amount.keys() for share in own.shares.values())
    return has_own and all(share.amount for quota in quotas for share in quota.shares.values())


@ttl_cache(ttl=300)
def _warn(namespace: str, problem: str) -> None:
    """Log the problem. Cached, so that it is said once in five minutes and not at each pass."""
    log.warning(LogEvent("namespace_unguarded", namespace=namespace, problem=problem))
