"""The results of conformance checks, and their JUnit report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from lxml import etree

from quartermaster.model.errors import Unavailable
from quartermaster.wire.elements import printable


class Failed(Exception):
    """The endpoint broke the rule."""


class Skipped(Exception):
    """The rule cannot be tried on this endpoint."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


@dataclass(frozen=True)
class Result:
    rule: str
    source: str
    outcome: Literal["pass", "fail", "skipped"]
    detail: str = ""


def run_check(rule: str, source: str, check: Callable[[], object]) -> Result:
    try:
        check()
    except (Failed, Unavailable) as error:
        return Result(rule, source, "fail", printable(str(error)))
    except Skipped as reason:
        return Result(rule, source, "skipped", printable(str(reason)))
    return Result(rule, source, "pass")


def as_junit(results: Sequence[Result]) -> bytes:
    outcomes = [result.outcome for result in results]
    suite = etree.Element(
        "testsuite",
        name="WS-Agreement conformance",
        tests=str(len(results)),
        failures=str(outcomes.count("fail")),
        errors="0",
        skipped=str(outcomes.count("skipped")),
    )
    for result in results:
        case = etree.SubElement(suite, "testcase", classname=result.source, name=result.rule)
        if result.outcome != "pass":
            tag = "failure" if result.outcome == "fail" else "skipped"
            etree.SubElement(case, tag, message=result.detail)
    return etree.tostring(suite, xml_declaration=True, encoding="UTF-8", pretty_print=True)
