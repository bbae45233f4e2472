"""Build pools from a directory's entities."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from pydantic import ValidationError

from quartermaster.formats.glue.entities import (
    AMD64,
    COUNTERPARTS,
    FACT,
    SOFTWARE,
    UNKNOWN_NUMBER,
    Entity,
)
from quartermaster.formats.glue.publishing import POOL_FACTS
from quartermaster.model import limits
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.errors import InvalidRequest, InvalidSite
from quartermaster.model.pools import Pool

POOLS = 10_000
# Applications, shares and endpoints, counted once for each pool that they belong to.
LINKS = 500_000


@dataclass(frozen=True)
class Listing:
    id: str
    pool: Pool
    endpoints: tuple[str, ...]
    # Whether a Quartermaster site published it, so that no field of the pool is missing.
    exact: bool

    @property
    def is_sized(self) -> bool:
        return self.exact or self.pool.capacity > 0


class _PastLimit(Exception):
    """A size limit was passed. Unlike a fault in one entity, this ends the reading."""


class _Directory:
    """An index of entities that follows links, from whichever end they are published."""

    def __init__(self, entities: Iterable[Entity], notes: list[str]) -> None:
        self.entities: dict[tuple[str, str], Entity] = {}
        self._linking: dict[tuple[str, str, str], list[Entity]] = defaultdict(list)
        self._followed = 0
        for each in entities:
            if self.entities.setdefault((each.glue_class, each.id), each) != each and each.id:
                notes.append(f"Two of {each.glue_class} have the ID {each.id!r}; the first counts.")
        named = {
            key
            for each in self.entities.values()
            if each.glue_class == "ExecutionEnvironment"
            for key in (*each.all("ShareID"), *each.all("ApplicationEnvironmentID"))
        }
        for each in self.entities.values():
            # A share or application that is tied to no resource belongs to all of its owner's.
            tied = each.all("ResourceID") or each.id in named
            for link in ("ResourceID",) if tied else ("ServiceID", "ManagerID"):
                for key in each.all(link):
                    self._linking[each.glue_class, link, key].append(each)

    def linking(self, glue_class: str, link: str, key: str) -> Sequence[Entity]:
        return self._linking.get((glue_class, link, key), ())

    def related(self, glue_class: str, named: Iterable[str] = (), **links: str) -> list[Entity]:
        found = [
            self.entities[glue_class, key] for key in named if (glue_class, key) in self.entities
        ]
        for link, key in links.items():
            found += self.linking(glue_class, link, key)
        self._followed += len(found)
        if self._followed > LINKS:
            raise _PastLimit(f"{LINKS:,} links from pools to applications, shares and endpoints")
        return found


def listings_in(entities: Iterable[Entity], notes: list[str]) -> list[Listing]:
    """Return the pools in order of name. An unreadable entity is left out, with a note."""
    directory = _Directory(entities, notes)
    listings = []
    try:
        sources = [each for each in directory.entities.values() if _is_pool(each)]
        if len(sources) > POOLS:
            raise _PastLimit(f"{POOLS:,} pools")
        for source in sources:
            try:
                listings.append(_listing(source, directory, notes))
            except (InvalidRequest, InvalidSite) as error:
                notes.append(f"Left out the {source.glue_class} {source.id!r}: {error}")
    except _PastLimit as limit:
        raise InvalidRequest(
            f"It has more than {limit}, which is the limit. Dump one site at a time."
        ) from None
    return sorted(listings, key=lambda listing: (listing.pool.name, listing.id))


def uniquely_named_pools(listings: Sequence[Listing]) -> list[Pool]:
    """Return the pools for one site file, adding a suffix to names that several share."""
    uses = Counter(each.pool.name for each in listings)
    return [
        each.pool
        if uses[each.pool.name] == 1
        else replace(each.pool, name=_suffixed(each.pool.name, each.id))
        for each in listings
    ]


def _is_pool(source: Entity) -> bool:
    if source.glue_class == "ExecutionEnvironment" or _facts(source):
        return True
    # The other types count the same space again. A site without tape publishes 0 of it.
    return (
        source.glue_class == "StorageServiceCapacity"
        and source.text("Type").lower() in ("online", "nearline")
        and source.text("TotalSize") != "0"
    )


def _facts(source: Entity) -> list[str]:
    return [text.removeprefix(FACT) for text in source.all("OtherInfo") if text.startswith(FACT)]


def _listing(source: Entity, directory: _Directory, notes: list[str]) -> Listing:
    if not source.id:
        raise InvalidRequest("It has no ID. Give it one.")
    manager = directory.entities.get(("ComputingManager", source.text("ManagerID")))
    service = source.text("ServiceID") or (manager.text("ServiceID") if manager else source.id)
    if facts := _facts(source):
        pool = _exact_pool(facts)
    elif source.glue_class == "ExecutionEnvironment":
        pool = _machines(source, manager, service, directory, notes)
    else:
        access = {"access": source.text("Type").lower()}
        pool = _pool(source, source.number("TotalSize"), "GB", kind="storage", attributes=access)
    addresses = {each.text("URL") for each in directory.related("Endpoint", ServiceID=service)}
    return Listing(source.id, pool, tuple(sorted(addresses - {""})), exact=bool(facts))


def _exact_pool(facts: Sequence[str]) -> Pool:
    fields = {}
    for name, _, value in (text.partition("=") for text in facts):
        try:
            fields[name] = json.loads(value)
        except (ValueError, RecursionError):
            raise InvalidRequest(f"{FACT}{name[:40]} is not JSON. Export it again.") from None
    try:
        return POOL_FACTS.validate_python(fields)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise InvalidRequest(f"{FACT}{name} is missing or wrong. Export it again.") from None


def _machines(
    source: Entity, manager: Entity | None, service: str, directory: _Directory, notes: list[str]
) -> Pool:
    machines, each = source.number("TotalInstances"), source.number("LogicalCPUs")
    total = manager.number("TotalLogicalCPUs") if manager else None
    cores = machines and each and machines * each
    if cores and total and cores > total:
        # Some publishers put the total where the number in one machine belongs.
        notes.append(
            f"{source.id!r} claims {machines} machines of {each} cores, but its manager has "
            f"{total} cores in all. That number counts."
        )
        cores = total
    if not cores and manager:
        alone = len(directory.linking(source.glue_class, "ManagerID", manager.id)) == 1
        cores = total if alone else None
    shares = directory.related(
        "ComputingShare", source.all("ShareID"), ResourceID=source.id, ServiceID=service
    )
    return _pool(
        source,
        cores or machines,
        "nodes" if machines and not cores else "cores",
        kind="server",
        attributes=_attributes(source) | _capabilities(source, directory, notes),
        constraints=_loosest_limits(shares, in_cores=bool(cores)),
    )


def _attributes(source: Entity) -> dict[str, str]:
    attributes = {}
    for name, counterpart in COUNTERPARTS.items():
        if counterpart.units is None and (text := " ".join(source.text(counterpart.field).split())):
            is_amd64 = name == "architecture" and text.lower() in AMD64
            attributes[name] = AMD64[1] if is_amd64 else text
        elif counterpart.units and (number := source.number(counterpart.field)):
            attributes[name] = f"{number} {counterpart.units}"
    return attributes


def _capabilities(source: Entity, directory: _Directory, notes: list[str]) -> dict[str, str]:
    names = set()
    for application in directory.related(
        "ApplicationEnvironment",
        source.all("ApplicationEnvironmentID"),
        ResourceID=source.id,
        ManagerID=source.text("ManagerID"),
    ):
        name, version = SOFTWARE + application.text("AppName"), application.text("AppVersion")
        full = f"{name}@{version}" if version else name
        if name != SOFTWARE and len(full) <= limits.NAME_LENGTH and full.isprintable():
            names |= {name, full}
        else:
            notes.append(f"Left out the application {application.id!r}: its name cannot be used.")
    return dict.fromkeys(sorted(names), "true")


def _loosest_limits(shares: Sequence[Entity], *, in_cores: bool) -> Constraints:
    """Combine the shares' limits. A request may go to any share, so the loosest limit holds."""

    def bounds(field: str) -> list[int]:
        numbers = [share.number(field) or 0 for share in shares]
        return numbers if all(0 < number < UNKNOWN_NUMBER for number in numbers) else []

    shortest, longest = min(bounds("MinWallTime"), default=0), max(bounds("MaxWallTime"), default=0)
    return Constraints(
        min_length=timedelta(seconds=shortest) or None,
        max_length=timedelta(seconds=longest) or None,
        max_quantity=max(bounds("MaxSlotsPerJob"), default=None) if in_cores else None,
    )


def _pool(source: Entity, capacity: int | None, units: str, **details: Any) -> Pool:
    """Build a pool named for the entity's ID, since a Name is seldom unique."""
    bare = re.sub(r"^(urn:ogf:\w+:|\w+://)", "", source.id)
    name = re.sub(r"[^A-Za-z0-9._@-]+", "-", bare).strip("._@-") or "pool"
    description = " ".join(source.text("Name").split())
    return Pool(
        name if len(name) <= 64 else _suffixed(name, source.id),
        capacity or 0,
        units,
        description=description if description.isprintable() else "",
        **details,
    )


def _suffixed(name: str, key: str) -> str:
    return f"{name[:55]}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
