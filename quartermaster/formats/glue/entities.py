"""GLUE 2.0 entities, independent of LDIF or XML, and the pool attributes that they can hold."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.units import conversion

ENTRIES = 200_000

# GLUE's placeholders for a value that must be given and is not known. Numbers are all nines.
UNKNOWN_TEXT = "UNDEFINEDVALUE"
UNKNOWN_NUMBER = 999_999_999
UNKNOWN_SIZE = 999_999_999_999_999_999
# Marks the OtherInfo values that hold the fields of a pool, each as JSON.
FACT = "quartermaster."
# `software-NAME` or `software-NAME@VERSION`, with the value "true", is a capability.
SOFTWARE = "software-"


@dataclass(frozen=True)
class GlueClass:
    # The class that it specialises, or its own name.
    base: str
    # Its base's fields and then its own, each in the XSD's order.
    inherited: str
    own: str
    # The XML name of each link to another entity, and its LDAP names less "GLUE2".
    links: Mapping[str, Sequence[str]]


_SERVICE = "Capability Type QualityLevel"
_DOMAIN_LINK = {"DomainID": ["ServiceAdminDomainForeignKey"]}
# In the order in which the XSD wants them.
CLASSES = {
    "AdminDomain": GlueClass("Domain", "", "", {}),
    "ComputingService": GlueClass("Service", _SERVICE, "", _DOMAIN_LINK),
    "StorageService": GlueClass("Service", _SERVICE, "", _DOMAIN_LINK),
    "Service": GlueClass("Service", _SERVICE, "", _DOMAIN_LINK),
    "Endpoint": GlueClass(
        "Endpoint",
        "URL Capability Technology InterfaceName WSDL QualityLevel HealthState ServingState",
        "",
        {"ServiceID": ["EndpointServiceForeignKey", "ComputingEndpointComputingServiceForeignKey"]},
    ),
    "ComputingShare": GlueClass(
        "Share",
        "Description",
        "MaxWallTime MinWallTime MaxSlotsPerJob ServingState ReservationPolicy",
        {
            "EndpointID": ["ShareEndpointForeignKey"],
            "ResourceID": [
                "ShareResourceForeignKey",
                "ComputingShareExecutionEnvironmentForeignKey",
            ],
            "ServiceID": ["ShareServiceForeignKey", "ComputingShareComputingServiceForeignKey"],
        },
    ),
    "ComputingManager": GlueClass(
        "Manager",
        "ProductName",
        "Reservation TotalLogicalCPUs",
        {"ServiceID": ["ManagerServiceForeignKey", "ComputingManagerComputingServiceForeignKey"]},
    ),
    "ExecutionEnvironment": GlueClass(
        "Resource",
        "",
        "Platform TotalInstances LogicalCPUs CPUVendor CPUModel CPUClockSpeed MainMemorySize "
        "OSFamily OSName OSVersion ConnectivityIn ConnectivityOut",
        {
            "ManagerID": [
                "ResourceManagerForeignKey",
                "ExecutionEnvironmentComputingManagerForeignKey",
            ]
        },
    ),
    "ApplicationEnvironment": GlueClass(
        "ApplicationEnvironment",
        "",
        "AppName AppVersion",
        {
            "ResourceID": ["ApplicationEnvironmentExecutionEnvironmentForeignKey"],
            "ManagerID": ["ApplicationEnvironmentComputingManagerForeignKey"],
        },
    ),
    "StorageServiceCapacity": GlueClass(
        "StorageServiceCapacity",
        "",
        "Type TotalSize",
        {"ServiceID": ["StorageServiceCapacityStorageServiceForeignKey"]},
    ),
}


@dataclass(frozen=True)
class Entity:
    """One object in a directory. Its fields and links go by their XML names."""

    glue_class: str
    fields: Mapping[str, Sequence[str]]

    @property
    def id(self) -> str:
        return self.text("ID")

    def all(self, field: str) -> list[str]:
        values = (value.strip() for value in self.fields.get(field, ()))
        return [value for value in dict.fromkeys(values) if value and value != UNKNOWN_TEXT]

    def text(self, field: str) -> str:
        """Return the field's first value, or "" if it is unknown."""
        return next(iter(self.all(field)), "")

    def number(self, field: str) -> int | None:
        """Return the field's number, or None if unknown, which publishers also write as 0 or -1."""
        text = self.text(field)
        if not re.fullmatch(r"([+-]?[0-9]{1,20})?", text):
            raise InvalidRequest(f"{field} is {text[:40]!r}. Write a whole number, in digits only.")
        number = int(text or 0)
        return number if number > 0 and not re.fullmatch("9{9,}", text) else None


def entity(glue_class: str, **fields: str | int | Sequence[str] | None) -> Entity:
    """Build an entity, leaving out the fields without a value."""
    return Entity(
        glue_class,
        {
            name: [str(value)] if isinstance(value, str | int) else value
            for name, value in fields.items()
            if value
        },
    )


def field_names(glue_class: str) -> list[str]:
    layout = CLASSES[glue_class]
    return ["ID", "Name", "OtherInfo", *layout.inherited.split(), *layout.own.split()]


def ldap_names(glue_class: str, field: str) -> list[str]:
    """Return a field's LDAP names, which begin with the class that declares it."""
    layout = CLASSES[glue_class]
    if field in layout.links:
        return [f"GLUE2{name}" for name in layout.links[field]]
    if field in ("Name", "OtherInfo"):
        return [f"GLUE2Entity{field}"]
    return [f"GLUE2{glue_class if field in layout.own.split() else layout.base}{field}"]


def check_entry_count(count: int) -> None:
    if count > ENTRIES:
        raise InvalidRequest(
            f"It has more than {ENTRIES:,} entries, which is the limit. Dump one site at a time."
        )


@dataclass(frozen=True)
class Counterpart:
    """A machine attribute's field in an ExecutionEnvironment and in a GLUE 1.3 SubCluster."""

    field: str
    legacy: str | None
    # None for text.
    units: str | None = None

    def amount(self, value: str) -> float | None:
        """Convert a value to GLUE's units, or return None if it does not convert."""
        spelt = re.fullmatch(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*(.*?)\s*", value)
        if spelt is None or self.units is None:
            return None
        factor = ratio(spelt[2] or "cores", self.units)
        return factor and float(spelt[1]) * factor


COUNTERPARTS = {
    "architecture": Counterpart("Platform", "GlueHostArchitecturePlatformType"),
    "cores": Counterpart("LogicalCPUs", "GlueHostArchitectureSMPSize", "cores"),
    "memory": Counterpart("MainMemorySize", "GlueHostMainMemoryRAMSize", "MB"),
    "clock": Counterpart("CPUClockSpeed", "GlueHostProcessorClockSpeed", "MHz"),
    "cpu_vendor": Counterpart("CPUVendor", "GlueHostProcessorVendor"),
    "cpu_model": Counterpart("CPUModel", "GlueHostProcessorModel"),
    "os": Counterpart("OSFamily", None),
    "os_name": Counterpart("OSName", "GlueHostOperatingSystemName"),
    "os_version": Counterpart("OSVersion", "GlueHostOperatingSystemRelease"),
}
# GLUE 2.0's name for one architecture, and everyone else's.
AMD64 = ("amd64", "x86_64")


def ratio(units: str, others: str) -> float | None:
    """Return how many of `others` make one of `units`, or None if they do not convert."""
    try:
        return float(conversion(units, others))
    except InvalidOffer:
        return None


def application_in(attribute: str, value: str) -> tuple[str, str] | None:
    """Return a software capability's name and version (maybe ""), or None for other attributes."""
    if not attribute.startswith(SOFTWARE) or value.casefold() != "true":
        return None
    whole = attribute.removeprefix(SOFTWARE)
    name, _, version = whole.rpartition("@")
    name, version = (name, version) if name else (whole, "")
    return (name, version) if name.strip() else None
