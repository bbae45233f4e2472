"""The [[quotas]], [[slas]] and [sharing] tables of the site file.

Where the tables of a TOML array begin, which tomllib does not tell.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import BeforeValidator, Field, ValidationError

from quartermaster.cli.output import print_note
from quartermaster.formats.sla_files.providers import at_site
from quartermaster.formats.sla_files.reader import PolicyName, SlaTable, read_statements
from quartermaster.formats.sla_files.slas import check_consumer, check_together, sla_of
from quartermaster.formats.sla_files.statements import Place, Resource, Statement, read_resource
from quartermaster.formats.toml import Length, S, Section, describe_fault
from quartermaster.model.errors import InvalidOffer, InvalidSite, did_you_mean, unknown_pool
from quartermaster.model.limits import check_identifier
from quartermaster.model.pools import Pool
from quartermaster.model.sharing import Quota, Sharing
from quartermaster.model.units import conversion

_TEXT_OR_COMMENT = r"""\"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^\\"])*"|'[^']*'|#[^\n]*"""


def table_lines(text: str, key: str) -> Iterator[int]:
    """For valid TOML in which `key` is a top-level array, as [[key]] or as key = [{...}]."""
    name = rf"""[ \t]*["']?{key}["']?[ \t]*"""
    tokens = rf"(?P<header>^[ \t]*\[\[{name}\]\])|(?P<key>^{name}=)|{_TEXT_OR_COMMENT}|[][{{}}\n]"
    line, depth, inline = 1, 0, False
    for token in re.finditer(tokens, text, re.MULTILINE | re.DOTALL):
        if token["header"] or (inline and depth == 1 and token[0] == "{"):
            yield line
        depth += (token[0] in "[{") - (token[0] in "]}")
        inline = bool(token["key"]) or (inline and depth > 0)
        line += token[0].count("\n")


_UNITS = {
    Resource.CPU: ("cores", "nodes", "cpus", "vcpus", "processors", "servers", "slots"),
    Resource.NET: ("bit/s",),
    Resource.STORAGE: ("B",),
}

# Their keys are checked later, when the line of each table is known.
QuotaSection: TypeAlias = dict[str, object]
SlaSection: TypeAlias = dict[str, object]


Names = Annotated[list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]


class _QuotaTable(Section):
    tenant: str
    pool: str
    peak: float | None = None
    unit_hours: float | None = None
    window: Length | None = None


class SharingSection(Section):
    policy: PolicyName | None = None
    site: str | None = None
    files: Names = Field(default=[])
    resources: dict[str, Names] = Field(default={})

    def sharing(
        self,
        quotas: Sequence[QuotaSection],
        slas: Sequence[SlaSection],
        members: Mapping[str, str],
        pools: Sequence[Pool] | None,
        site_file: Path,
    ) -> Sharing:
        """`pools` is None at a broker, whose rules may name its peers' pools."""
        for tenant, consumer in members.items():
            with Place(f"{site_file}: tenants.{tenant}.member_of").blamed():
                check_consumer(consumer)
        stated = [t.statement(place) for place, t in _tables(slas, "slas", SlaTable, site_file)]
        for name in self.files:
            stated += read_statements(site_file.parent / name, print_note)
        meant = self._pools_by_resource(pools, site_file)
        placed = [
            (statement.place, sla_of(statement, pool, self.policy))
            for statement in at_site(stated, self.site, members.values(), print_note)
            for pool in _pools_of(statement, meant, pools)
        ]
        check_together(placed)
        sharing = Sharing(
            slas=tuple(sla for _, sla in placed),
            quotas=tuple(_quotas(quotas, pools, site_file)),
            members=members,
        )
        _note_misspelt_members(sharing, site_file)
        return sharing

    def _pools_by_resource(
        self, pools: Sequence[Pool] | None, site_file: Path
    ) -> dict[Resource, list[str]]:
        meant = {
            resource: names
            for resource in Resource
            if (names := [pool.name for pool in pools or () if _measures(pool, resource)])
        }
        try:
            for word, names in self.resources.items():
                meant[read_resource(word)] = [_known(name, pools) for name in dict.fromkeys(names)]
        except InvalidSite as error:
            raise InvalidSite(f"{site_file}: sharing.resources: {error}") from None
        return meant


def _note_misspelt_members(sharing: Sharing, site_file: Path) -> None:
    """An organisation needs no rule, but a slip in its name would free a tenant of its rules."""
    ruled = {*(sla.consumer for sla in sharing.slas), *(quota.tenant for quota in sharing.quotas)}
    for tenant, consumer in sharing.members.items():
        missed = [name for name in ruled if not sharing.is_member(tenant, name)]
        if consumer not in ruled and (hint := did_you_mean(consumer, missed)):
            print_note(
                f'{site_file}: tenants.{tenant}.member_of: no rule names "{consumer}".{hint}'
            )


def _tables(
    tables: Sequence[Mapping[str, object]], key: str, layout: type[S], path: Path
) -> Iterator[tuple[Place, S]]:
    # A pipe cannot be read again, and so has no lines.
    text = path.read_text(encoding="utf-8-sig") if tables and path.is_file() else ""
    for table, line in zip(tables, chain(table_lines(text, key), repeat(1)), strict=False):
        place = Place(path, line)
        try:
            yield place, layout.model_validate(table)
        except ValidationError as cause:
            raise InvalidSite(f"{place}: {' '.join(map(describe_fault, cause.errors()))}") from None


def _quotas(
    tables: Sequence[QuotaSection], pools: Sequence[Pool] | None, path: Path
) -> Iterator[Quota]:
    first: dict[object, Place] = {}
    for place, table in _tables(tables, "quotas", _QuotaTable, path):
        with place.blamed():
            check_consumer(table.tenant)
            _known(table.pool, pools)
            quota = Quota(**dict(table))
            # A daily and a weekly limit can stand together.
            for limit in filter(None, [quota.peak is not None and "peak", quota.window]):
                if earlier := first.get(key := (quota.tenant, quota.pool, limit)):
                    raise InvalidSite(
                        f'"{quota.tenant}" already has such a quota in "{quota.pool}", at '
                        f"{earlier}. Keep one of the two."
                    )
                first[key] = place
        yield quota


def _pools_of(
    statement: Statement, meant: Mapping[Resource, list[str]], pools: Sequence[Pool] | None
) -> list[str]:
    with statement.place.blamed():
        if not isinstance(subject := statement.subject, Resource):
            return [_known(subject, pools)]
        if subject not in meant:
            raise InvalidSite(
                f"No pool is known to be {subject}. Under [sharing.resources], write "
                f'{subject} = ["its pool"], or {subject} = [] to pass such rules over.'
            )
        return meant[subject]


def _known(name: str, pools: Sequence[Pool] | None) -> str:
    check_identifier(name, "The pool name")
    if pools is not None and name not in (names := [pool.name for pool in pools]):
        raise InvalidSite(str(unknown_pool(name, names)))
    return name


def _measures(pool: Pool, resource: Resource) -> bool:
    return pool.kind != "memory" and any(_converts(pool, units) for units in _UNITS[resource])


def _converts(pool: Pool, units: str) -> bool:
    try:
        return bool(conversion(units, pool.units))
    except InvalidOffer:
        return False
