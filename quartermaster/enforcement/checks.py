"""Checking a site's enforced pools against their clusters, before a booking needs them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.backends import open_backend
from quartermaster.enforcement.inspection import Finding, unchecked
from quartermaster.model.delivery.enforcement import KubernetesSetup, Setup, SlurmSetup
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Pool


def check_pools(pools: Sequence[tuple[Pool, Setup]]) -> list[str]:
    """Return warnings. Raises InvalidSite, with every reason, if a pool can never be delivered."""
    for pool, setup in pools:
        open_backend(pool, setup)
    findings = list(dict.fromkeys(_findings(pools)))
    if refusals := _describe([each for each in findings if each.is_fatal]):
        raise InvalidSite("\n".join(refusals))
    return _describe(findings)


def _findings(pools: Sequence[tuple[Pool, Setup]]) -> Iterator[Finding]:
    if on_slurm := [(pool, setup) for pool, setup in pools if isinstance(setup, SlurmSetup)]:
        from quartermaster.enforcement.slurm import checks as slurm

        yield from slurm.check(on_slurm)
    by_server = defaultdict(list)
    for pool, setup in pools:
        if isinstance(setup, KubernetesSetup):
            by_server[setup.server.rstrip("/")].append((pool, setup))
    for together in by_server.values():
        from quartermaster.enforcement.kubernetes import checks as kubernetes

        try:
            yield from kubernetes.check(together)
        except BackendError as error:
            yield from (unchecked(pool.name, error) for pool, _ in together)


def _describe(findings: Sequence[Finding]) -> list[str]:
    """Return a line for each finding, and only one if several pools have it."""
    pools = defaultdict(list)
    for each in findings:
        pools[each.text].append(f'"{each.pool}"')
    return [
        f"{'Pools' if len(names) > 1 else 'Pool'} {', '.join(names)}: {text}"
        for text, names in pools.items()
    ]
