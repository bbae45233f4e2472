"""The [[quotas]], [[slas]] and [sharing] tables of the site file."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import Field

from quartermaster.formats.sla_files.providers import at_site
from quartermaster.formats.sla_files.reader import PolicyName, SlaTable, read_statements
from quartermaster.formats.sla_files.slas import sla_of
from quartermaster.formats.sla_files.statements import (
    Notify,
    Place,
    Resource,
    Statement,
    read_resource,
)
from quartermaster.formats.toml import Length, Section, Words
from quartermaster.model.errors import InvalidOffer, InvalidSite, did_you_mean
from quartermaster.model.pools import Pool
from quartermaster.model.sharing import Quota, Sharing
from quartermaster.model.site_rules import (
    check_consumer,
    check_pool_name,
    check_quotas,
    check_together,
    errors_at,
)
from quartermaster.model.units import conversion

_UNITS = {
    Resource.CPU: ("cores", "nodes", "cpus", "vcpus", "processors", "servers", "slots"),
    Resource.NET: ("bit/s",),
    Resource.STORAGE: ("B",),
}


class QuotaSection(Section):
    tenant: str
    pool: str
    peak: float | None = None
    unit_hours: float | None = None
    window: Length | None = None


class SharingSection(Section):
    policy: PolicyName | None = None
    site: str | None = None
    files: Words = Field(default=[])
    resources: dict[str, Words] = Field(default={})

    def sharing(
        self,
        quotas: Sequence[QuotaSection],
        slas: Sequence[SlaTable],
        members: Mapping[str, str],
        pools: Sequence[Pool] | None,
        site_file: Path,
        notify: Notify,
    ) -> Sharing:
        """Gather the rules. `pools` is None at a broker, whose rules may name its peers' pools."""
        for tenant, consumer in members.items():
            with errors_at(f"{site_file}: tenants.{tenant}.member_of"):
                check_consumer(consumer)
        stated = [sla.statement(Place(f"{site_file}: slas[{n}]")) for n, sla in enumerate(slas, 1)]
        for name in self.files:
            stated += read_statements(site_file.parent / name, notify)
        by_resource = self._pools_by_resource(pools, site_file)
        placed = [
            (statement.place, sla_of(statement, pool, self.policy))
            for statement in at_site(stated, self.site, members.values(), notify)
            for pool in _pools_of(statement, by_resource, pools)
        ]
        check_together(placed)
        sharing = Sharing(
            slas=tuple(sla for _, sla in placed),
            quotas=_quotas(quotas, pools, site_file),
            members=members,
        )
        for note in _misspelt_members(sharing):
            notify(f"{site_file}: {note}")
        return sharing

    def _pools_by_resource(
        self, pools: Sequence[Pool] | None, site_file: Path
    ) -> dict[Resource, list[str]]:
        by_resource = {
            resource: names
            for resource in Resource
            if (names := [pool.name for pool in pools or () if _measures(pool, resource)])
        }
        with errors_at(f"{site_file}: sharing.resources"):
            for word, names in self.resources.items():
                for name in names:
                    check_pool_name(name, pools)
                by_resource[read_resource(word)] = list(dict.fromkeys(names))
        return by_resource


def _misspelt_members(sharing: Sharing) -> Iterator[str]:
    """Yield a note for each member_of that nearly matches a rule, and so would escape it."""
    ruled = {*(sla.consumer for sla in sharing.slas), *(quota.tenant for quota in sharing.quotas)}
    for tenant, consumer in sharing.members.items():
        missed = [name for name in ruled if not sharing.is_member(tenant, name)]
        if consumer not in ruled and (hint := did_you_mean(consumer, missed)):
            yield f'tenants.{tenant}.member_of: no rule names "{consumer}".{hint}'


def _quotas(
    tables: Sequence[QuotaSection], pools: Sequence[Pool] | None, site_file: Path
) -> tuple[Quota, ...]:
    quotas = {}
    for nth, table in enumerate(tables, 1):
        with errors_at(place := f"{site_file}: quotas[{nth}]"):
            quotas[place] = Quota(**dict(table))
    check_quotas(quotas.items(), pools)
    return tuple(quotas.values())


def _pools_of(
    statement: Statement, by_resource: Mapping[Resource, list[str]], pools: Sequence[Pool] | None
) -> list[str]:
    with statement.place.blamed():
        if not isinstance(subject := statement.subject, Resource):
            check_pool_name(subject, pools)
            return [subject]
        if subject not in by_resource:
            raise InvalidSite(
                f"No pool is known to be {subject}. Under [sharing.resources], write "
                f'{subject} = ["its pool"], or {subject} = [] to pass such rules over.'
            )
        return by_resource[subject]


def _measures(pool: Pool, resource: Resource) -> bool:
    return pool.kind != "memory" and any(_converts(pool, units) for units in _UNITS[resource])


def _converts(pool: Pool, units: str) -> bool:
    try:
        return bool(conversion(units, pool.units))
    except InvalidOffer:
        return False
