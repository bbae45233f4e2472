"""Describe pools as GLUE 2.0 entities. Each pool is a service of its own."""

import json
import math
from collections.abc import Iterator, Sequence
from datetime import timedelta
from urllib.parse import quote, urlsplit

from pydantic import TypeAdapter

from quartermaster.formats.glue.entities import (
    AMD64,
    COUNTERPARTS,
    FACT,
    UNKNOWN_NUMBER,
    UNKNOWN_SIZE,
    UNKNOWN_TEXT,
    Entity,
    application_in,
    entity,
    ratio,
)
from quartermaster.model.pools import Pool

POOL_FACTS = TypeAdapter(Pool)
_RESERVATION = "executionmanagement.reservation"


def publish(pools: Sequence[Pool], address: str | None, domain: str | None = None) -> list[Entity]:
    """Describe the pools at the agreement factory's `address`. `domain` defaults to its host."""
    domain = domain or urlsplit(address or "").netloc or "site"
    # Percent-encoded, so that an ID is a URI and means nothing to the syntax of a DN.
    domain_id = quote(domain, safe="")
    entities: list[Entity] = []
    for pool in pools:
        service = f"urn:quartermaster:{domain_id}:{quote(pool.name)}"
        entities += _service(pool, service, domain_id, address)
    services = [each.id for each in entities if "DomainID" in each.fields]
    return [entity("AdminDomain", ID=domain_id, Name=domain, ServiceID=services), *entities]


def fact(field: str, value: object) -> str:
    return f"{FACT}{field}={json.dumps(value)}"


def _service(pool: Pool, service: str, domain: str, address: str | None) -> Iterator[Entity]:
    fields = POOL_FACTS.dump_python(pool, mode="json", exclude_defaults=True)
    # Defaults may differ between releases, and these two are the promise.
    fields |= {"assurance": pool.assurance}
    # A number would stop the pool from calibrating where the file is imported.
    if pool.correlation is not None:
        fields |= {"correlation": pool.correlation}
    facts = [fact(field, value) for field, value in fields.items()]
    gigabytes = ratio(pool.units, "GB")
    endpoint = address and f"{service}:endpoint"
    if ratio(pool.units, "cores") or ratio(pool.units, "nodes") or pool.kind == "server":
        glue_class, details = "ComputingService", list(_machines(pool, service, endpoint, facts))
    elif gigabytes and pool.kind.casefold() in ("", "storage"):
        glue_class, details = "StorageService", [_capacity(pool, service, gigabytes, facts)]
    else:
        glue_class, details = "Service", []
    yield entity(
        glue_class,
        ID=service,
        Name=pool.name,
        OtherInfo=None if details else facts,
        Capability=_RESERVATION,
        Type="quartermaster.pool",
        QualityLevel="production",
        DomainID=domain,
    )
    if address:
        yield entity(
            "Endpoint",
            ID=endpoint,
            URL=address,
            Capability=_RESERVATION,
            Technology="webservice",
            InterfaceName="org.ogf.ws-agreement",
            WSDL=f"{address}?wsdl",
            QualityLevel="production",
            HealthState="unknown",
            ServingState="production",
            ServiceID=service,
        )
    yield from details


def _capacity(pool: Pool, service: str, gigabytes: float, facts: list[str]) -> Entity:
    return entity(
        "StorageServiceCapacity",
        ID=f"{service}:capacity",
        Name=pool.name,
        OtherInfo=facts,
        Type="nearline" if pool.attributes.get("access") == "nearline" else "online",
        TotalSize=_whole(pool.capacity * gigabytes),
        ServiceID=service,
    )


def _machines(pool: Pool, service: str, endpoint: str | None, facts: list[str]) -> Iterator[Entity]:
    manager, resource = f"{service}:manager", f"{service}:machines"
    allowed = pool.constraints
    per_machine = COUNTERPARTS["cores"].amount(pool.attributes.get("cores", "")) or 0
    # What one of the pool's units is in cores and in machines, or 0 if that is not known.
    machines = ratio(pool.units, "nodes") or 0
    cores = ratio(pool.units, "cores") or machines * per_machine
    machines = machines or (per_machine and cores / per_machine)
    yield entity(
        "ComputingShare",
        ID=f"{service}:share",
        Name=pool.name,
        Description=" ".join(pool.description.split()),
        MaxWallTime=_seconds(allowed.max_length),
        MinWallTime=_seconds(allowed.min_length),
        MaxSlotsPerJob=_whole((allowed.max_quantity or 0) * cores),
        ServingState="production",
        ReservationPolicy="mandatory",
        EndpointID=endpoint,
        ResourceID=resource,
        ServiceID=service,
    )
    yield entity(
        "ComputingManager",
        ID=manager,
        ProductName="quartermaster",
        Reservation="true",
        TotalLogicalCPUs=_whole(pool.capacity * cores),
        ServiceID=service,
    )
    required = {"Platform": UNKNOWN_TEXT, "MainMemorySize": UNKNOWN_SIZE, "OSFamily": UNKNOWN_TEXT}
    yield entity(
        "ExecutionEnvironment",
        ID=resource,
        Name=pool.name,
        OtherInfo=facts,
        TotalInstances=_whole(pool.capacity * machines),
        ConnectivityIn="undefined",
        ConnectivityOut="undefined",
        ManagerID=manager,
        **{**required, **_machine_fields(pool)},  # type: ignore[arg-type]
    )
    for attribute, value in pool.attributes.items():
        if application := application_in(attribute, value):
            yield entity(
                "ApplicationEnvironment",
                ID=f"{service}:{quote(attribute, safe='')}",
                AppName=application[0].strip(),
                AppVersion=application[1].strip(),
                ResourceID=resource,
                ManagerID=manager,
            )


def _machine_fields(pool: Pool) -> dict[str, str | int]:
    fields: dict[str, str | int] = {}
    for name, counterpart in COUNTERPARTS.items():
        text = pool.attributes.get(name, "").strip()
        if name == "architecture" and text.casefold() in AMD64:
            text = AMD64[0]
        if value := _whole(counterpart.amount(text) or 0) if counterpart.units else text:
            fields[counterpart.field] = value
    return fields


def _seconds(length: timedelta | None) -> int | None:
    return _whole(length.total_seconds()) if length else None


def _whole(amount: float) -> int | None:
    """Round to a whole number, or return None for one so large that GLUE reads it as unknown."""
    return round(amount) if math.isfinite(amount) and amount < UNKNOWN_NUMBER - 1 else None
