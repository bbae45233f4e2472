"""Translate a part to a directory query that selects at least every pool that may match."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from quartermaster.formats.glue.entities import (
    AMD64,
    COUNTERPARTS,
    FACT,
    SOFTWARE,
    UNKNOWN_NUMBER,
    UNKNOWN_TEXT,
    application_in,
    ldap_names,
    ratio,
)
from quartermaster.formats.glue.legacy import APPLICATIONS
from quartermaster.formats.glue.publishing import fact
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant, Range
from quartermaster.model.agreements.requirements import Requirement

_MACHINES, _CAPACITY = "ExecutionEnvironment", "StorageServiceCapacity"


@dataclass(frozen=True)
class Query:
    """One condition as an LDAP filter and as XPath. Empty where a format has nothing to test."""

    ldap: str
    xpath: str


def _joined(sign: str, word: str, queries: tuple[Query, ...]) -> Query:
    filters = [each.ldap for each in queries if each.ldap]
    paths = [each.xpath for each in queries if each.xpath]
    return Query(
        f"({sign}{''.join(filters)})" if len(filters) > 1 else "".join(filters),
        f"({f' {word} '.join(paths)})" if len(paths) > 1 else "".join(paths),
    )


def _all(*queries: Query) -> Query:
    return _joined("&", "and", queries)


def _any(*queries: Query) -> Query:
    return _joined("|", "or", queries)


def _not(query: Query) -> Query:
    return Query(f"(!{query.ldap})", f"not({query.xpath})")


def _ldap_text(text: str) -> str:
    """Escape a filter's value (RFC 4515)."""
    return re.sub(r"[\\*()\0]", lambda special: f"\\{ord(special[0]):02x}", text)


def _xpath_text(text: str) -> str:
    """Quote a string for XPath 1.0, which has no escapes."""
    pieces = ', "\'", '.join(f"'{piece}'" for piece in text.split("'"))
    return f"concat({pieces})" if "'" in text else pieces


@dataclass(frozen=True)
class _Field:
    ldap: str
    xml: str

    def present(self) -> Query:
        return Query(f"({self.ldap}=*)", f"glue:{self.xml}[normalize-space()]")

    def compared(self, sign: str, number: int) -> Query:
        return Query(f"({self.ldap}{sign}{number})", f"glue:{self.xml} {sign} {number}")

    def equals(self, text: str) -> Query:
        test = f"normalize-space() = {_xpath_text(' '.join(text.split()))}"
        return Query(f"({self.ldap}={_ldap_text(text)})", f"glue:{self.xml}[{test}]")

    def equals_in_any_case(self, text: str) -> Query:
        small = " ".join(text.lower().split())
        letters = "".join(sorted(set(filter(str.isalpha, small))))
        lowered = f"translate(normalize-space(), '{letters.upper()}', '{letters}')"
        # GLUE 1.3 ignores case anyway, and its IA5 strings do not take this rule.
        rule = ":caseIgnoreMatch:" if self.ldap.startswith("GLUE2") else ""
        return Query(
            f"({self.ldap}{rule}={_ldap_text(text)})",
            f"glue:{self.xml}[{lowered} = {_xpath_text(small)}]",
        )

    def within(self, least: float | None, most: float | None) -> Query:
        """Match a value within the bounds, or an unknown one."""
        bounds, unknown = [], [self.compared("<=", 0), _not(self.present())]
        if least is not None:
            bounds.append(self.compared(">=", math.floor(min(least, UNKNOWN_NUMBER))))
        if most is not None:
            bounds.append(self.compared("<=", math.ceil(min(most, UNKNOWN_NUMBER))))
            unknown.append(self.compared(">=", UNKNOWN_NUMBER))
        return _any(_all(*bounds), *unknown)


def _field(glue_class: str, name: str) -> _Field:
    return _Field(ldap_names(glue_class, name)[0], name)


def _is(glue_class: str) -> Query:
    return Query(f"(objectClass=GLUE2{glue_class})", f"self::glue:{glue_class}")


_INFO = _field(_MACHINES, "OtherInfo")
_OURS = Query(
    f"({_INFO.ldap}={FACT}*)", f"glue:OtherInfo[starts-with(normalize-space(), '{FACT}')]"
)


def query_for(part: Part) -> Query:
    """Build the part's query. The XPath prefix `glue` stands for the GLUE 2.0 namespace."""
    tests = [need for need in part.requires if is_in_query(need)]
    applications = [names for need in part.requires if (names := _application_names(need))]
    named = [_INFO.equals(fact("name", part.pool))] if part.pool else []
    if part.kind and part.kind.isascii():
        named.append(_INFO.equals_in_any_case(fact("kind", part.kind)))
    ours = _all(*named) if named else _OURS
    anyone = _any(ours, _not(_OURS)) if named else Query("", "")
    servers, storage = admits_foreign(part, "server"), admits_foreign(part, "storage")
    machines = [
        _test(need, _field(_MACHINES, COUNTERPARTS[need.attribute].field)) for need in tests
    ]
    machines += [Query("", _runs(names)) for names in applications]
    sizes = [
        _field(_CAPACITY, "TotalSize").within(amount * factor, None)
        for amount, units in certain_amounts(part)
        if units and (factor := ratio(units, "GB"))
    ]
    found = _any(
        _all(_is(_MACHINES), anyone if servers else ours, *machines),
        _all(_is(_CAPACITY), anyone if storage else ours, *sizes),
        _all(_is("Service"), ours),
        *(Query(each.ldap, "") for each in _ldap_only(part, tests, applications)),
    )
    return Query(found.ldap, f"//glue:*[{found.xpath}]")


def _ldap_only(
    part: Part, tests: list[Requirement], applications: list[list[str]]
) -> Iterator[Query]:
    """Yield the filters for GLUE 1.3, and for applications, which LDAP cannot join to machines."""
    if admits_foreign(part, "server"):
        legacy = ((need, COUNTERPARTS[need.attribute].legacy) for need in tests)
        yield _all(
            Query("(objectClass=GlueSubCluster)", ""),
            *(_test(need, _Field(name, "")) for need, name in legacy if name),
            *(_any(*map(_Field(APPLICATIONS, "").equals, names)) for names in applications),
        )
    if admits_foreign(part, "storage"):
        yield Query("(objectClass=GlueSE)", "")
    for names in applications:
        yield _all(_is("ApplicationEnvironment"), _app_named(names))


def admits_foreign(part: Part, kind: str) -> bool:
    """Whether a "server" or "storage" pool of other software could be what the part asks for."""
    of_machines = any(
        need.attribute in COUNTERPARTS or _application_names(need) for need in part.requires
    )
    units = [level.quantity.units for level in part.levels if level.quantity.units]
    measures = ("cores", "nodes") if kind == "server" else ("GB",)
    return (
        (part.kind or kind).casefold() == kind
        and (kind == "server" or not of_machines)
        and all(any(ratio(each, measure) for measure in measures) for each in units)
    )


def certain_amounts(part: Part) -> list[tuple[float, str | None]]:
    """Return the most that the part surely needs at some time, in each unit that it uses."""
    peaks: dict[str | None, float] = {}
    for interval in part.intervals:
        quantity = interval.quantity
        reached = part.end is None or interval.offset < (part.duration or part.end - part.start)
        if reached and isinstance(quantity, Constant | Range):
            least = quantity.value if isinstance(quantity, Constant) else quantity.min
            peaks[quantity.units] = max(least, peaks.get(quantity.units, 0))
    return [(amount, units) for units, amount in peaks.items()]


def is_in_query(need: Requirement) -> bool:
    """Whether a query can test the requirement through one of the COUNTERPARTS."""
    counterpart = COUNTERPARTS.get(need.attribute)
    if counterpart is None:
        return False
    if counterpart.units:
        return counterpart.amount(need.value) is not None
    # A directory compares text as text, while a site takes "7" for "7.0".
    return need.value.isascii() and not re.match(r"\s*[0-9.]", need.value)


def _test(need: Requirement, field: _Field) -> Query:
    amount = COUNTERPARTS[need.attribute].amount(need.value)
    if amount is not None:
        least, most = need.test != "atMost", need.test != "atLeast"
        return field.within(amount if least else None, amount if most else None)
    same = need.attribute == "architecture" and need.value.lower() in AMD64
    spellings = map(field.equals_in_any_case, AMD64 if same else [need.value])
    return _any(*spellings, field.equals(UNKNOWN_TEXT), _not(field.present()))


def _application_names(need: Requirement) -> list[str]:
    """Return the names that a required application may have: "@" may or may not start a version."""
    application = application_in(need.attribute, need.value)
    names = (application[0], need.attribute.removeprefix(SOFTWARE)) if application else ()
    return list(dict.fromkeys(names))


def _app_named(names: list[str]) -> Query:
    return _any(*map(_field("ApplicationEnvironment", "AppName").equals, names))


def _runs(names: list[str]) -> str:
    """Return XPath for machines linked to the application, from either end. Unlinked means all."""
    found = f"//glue:ApplicationEnvironment[{_app_named(names).xpath}]"
    links = "glue:Associations/*[self::glue:ResourceID or self::glue:ExecutionEnvironmentID]"
    named = f"glue:Associations/glue:ApplicationEnvironmentID = {found}/glue:ID"
    return f"(glue:ID = {found}/{links} or {named} or {found}[not({links})])"
