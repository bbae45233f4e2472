"""Convert GLUE 1.3 entries to GLUE 2.0 entities."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from quartermaster.formats.glue.entities import COUNTERPARTS, UNKNOWN_NUMBER, Entity, entity

# An LDAP entry, with its attributes' names in lower case.
Entry = Mapping[str, Sequence[str]]

APPLICATIONS = "GlueHostApplicationSoftwareRunTimeEnvironment"


def upgraded(classes: Collection[str], entry: Entry) -> Iterator[Entity]:
    if "gluesubcluster" in classes:
        yield from _subcluster(entry)
    elif "gluece" in classes:
        yield from _queue(entry)
    elif "gluese" in classes:
        yield from _storage(entry)


def _subcluster(entry: Entry) -> Iterator[Entity]:
    """Convert a SubCluster. Its LogicalCPUs is the total, which GLUE 2.0 keeps in the manager."""
    key = _first(entry, "GlueSubClusterUniqueID")
    yield entity(
        "ComputingManager",
        ID=key,
        TotalLogicalCPUs=_first(entry, "GlueSubClusterLogicalCPUs"),
        ServiceID=_cluster(entry, "GlueChunkKey"),
    )
    yield entity(
        "ExecutionEnvironment",
        ID=key,
        Name=_first(entry, "GlueSubClusterName"),
        ManagerID=key,
        **{each.field: _first(entry, each.legacy) for each in COUNTERPARTS.values() if each.legacy},
    )
    for name in entry.get(APPLICATIONS.lower(), ()):
        yield entity("ApplicationEnvironment", ID=f"{key}/{name}", AppName=name, ResourceID=key)


def _queue(entry: Entry) -> Iterator[Entity]:
    key, cluster = _first(entry, "GlueCEUniqueID"), _cluster(entry, "GlueForeignKey")
    length = _first(entry, "GlueCEPolicyMaxWallClockTime")
    # GLUE 1.3 counts minutes. Anything but a plain number is left for Entity.number to check.
    if length.isdecimal() and len(length) < len(str(UNKNOWN_NUMBER)):
        length = str(60 * int(length))
    yield entity(
        "ComputingShare",
        ID=key,
        MaxWallTime=length,
        MaxSlotsPerJob=_first(entry, "GlueCEPolicyMaxSlotsPerJob"),
        ServiceID=cluster,
    )
    address = _first(entry, "GlueCEInfoContactString") or key
    yield entity("Endpoint", ID=key, URL=address, ServiceID=cluster)


def _storage(entry: Entry) -> Iterator[Entity]:
    key = _first(entry, "GlueSEUniqueID")
    online = _first(entry, "GlueSETotalOnlineSize") or _first(entry, "GlueSESizeTotal")
    for access, size in ("online", online), ("nearline", _first(entry, "GlueSETotalNearlineSize")):
        if size or access == "online":
            yield entity(
                "StorageServiceCapacity",
                ID=key and f"{key}/{access}",
                Name=_first(entry, "GlueSEName"),
                Type=access,
                TotalSize=size,
            )


def _first(entry: Entry, name: str) -> str:
    return next(iter(entry.get(name.lower(), ())), "")


def _cluster(entry: Entry, name: str) -> str:
    keys = (key.partition("=") for key in entry.get(name.lower(), ()))
    return next((key for field, _, key in keys if field.lower() == "glueclusteruniqueid"), "")
