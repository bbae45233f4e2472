"""Read an XPath query, and have a child process answer it.

libxml2 cannot be interrupted, and a short nested expression can take it hours. So each query runs
in a process of its own, whose time and memory the kernel limits.
"""

import json
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from lxml import etree

from quartermaster.model import limits
from quartermaster.model.errors import Unavailable
from quartermaster.wire.elements import Element, child
from quartermaster.wire.namespaces import GLUE, PREFIXES, QMG, WSRF_RP, WSRF_SG, XPATH_DIALECT
from quartermaster.wire.queries import evaluator
from quartermaster.wire.queries.errors import InvalidQuery, QueryFailed, UnknownQueryDialect

# On a machine so busy that the child does not get its processor time.
_WAIT_SECONDS = 20
# Many stacks cannot declare a prefix that only text uses, so ours need no declaration.
_USUAL_PREFIXES = PREFIXES | {ns.prefix: ns.uri for ns in (QMG, WSRF_SG, GLUE)}
# How XMLBeans, and so WSAG4J and UNICORE, declare a prefix ahead of a path.
_DECLARATION = re.compile(r"""declare\s+namespace\s+([\w.-]+)\s*=\s*(["'])([^"']+)\2\s*;?\s*""")
_LITERAL = re.compile(r""""[^"]*"|'[^']*'""")
_PREFIXED_CALL = re.compile(r"(?<!:):[^\s:()\[\]/@,|=<>+*!$]+\s*\(")
_CHEAPER = "Use a narrower path, with fewer // and nested predicates."


@dataclass(frozen=True)
class Query:
    expression: str
    prefixes: dict[str, str]


def read_query(message: Element) -> Query:
    element = child(message, WSRF_RP("QueryExpression"))
    if (dialect := element.get("Dialect", XPATH_DIALECT).strip()) != XPATH_DIALECT:
        raise UnknownQueryDialect(
            f'The dialect "{dialect[:200]}" is unknown. Use XPath 1.0: {XPATH_DIALECT}'
        )
    expression = (element.text or "").strip()
    if len(expression) > limits.QUERY_LENGTH:
        raise InvalidQuery(
            f"The query is past the limit of {limits.QUERY_LENGTH} characters. Shorten it."
        )
    prefixes = _USUAL_PREFIXES | {prefix: uri for prefix, uri in element.nsmap.items() if prefix}
    while declaration := _DECLARATION.match(expression):
        prefixes[declaration[1]] = declaration[3]
        expression = expression[declaration.end() :]
    # lxml would serve EXSLT's functions to a query that binds their namespaces.
    if _PREFIXED_CALL.search(_LITERAL.sub(" ", expression)):
        raise InvalidQuery("The query calls an extension function. Use only those of XPath 1.0.")
    try:
        etree.XPath(expression, regexp=False)
    except etree.XPathSyntaxError as error:
        raise _invalid(str(error)) from None
    return Query(expression, prefixes)


def answer_query(query: Query, document: Element) -> Element:
    """Return the QueryResourcePropertiesResponse for a resource's property document."""
    task = {
        "expression": query.expression,
        "prefixes": query.prefixes,
        "reply_tag": WSRF_RP("QueryResourcePropertiesResponse"),
        "seconds": limits.QUERY_SECONDS,
        "memory_bytes": limits.QUERY_MEMORY_BYTES,
        "extra_bytes": limits.QUERY_EXTRA_BYTES,
    }
    try:
        done = subprocess.run(
            # -P keeps the script's neighbours off the module path.
            [sys.executable, "-P", Path(evaluator.__file__)],
            input=json.dumps(task).encode() + b"\n" + etree.tostring(document),
            capture_output=True,
            timeout=_WAIT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Unavailable("The server is too busy for the query. Send it again later.") from None
    if done.returncode == 0:
        return etree.fromstring(done.stdout, etree.XMLParser(huge_tree=True))
    raise _failure(done.returncode, done.stderr.decode(errors="replace").strip())


def _failure(status: int, reason: str) -> Exception:
    if status == evaluator.INVALID:
        return _invalid(reason)
    if status == evaluator.FAILED:
        return QueryFailed(f"The query could not be evaluated: {reason}. Correct it.")
    passed = {
        -signal.SIGKILL: f"{limits.QUERY_SECONDS} s of processor time",
        evaluator.OUT_OF_MEMORY: "its memory",
        evaluator.TOO_LARGE: f"{limits.QUERY_EXTRA_BYTES} bytes more than the whole document",
    }
    if status in passed:
        return QueryFailed(f"The query is past the limit of {passed[status]}. {_CHEAPER}")
    return RuntimeError(f"The XPath evaluator ended with status {status}: {reason}")


def _invalid(reason: str) -> InvalidQuery:
    return InvalidQuery(
        f"The query is not valid XPath 1.0: {reason}. Correct it, and declare each prefix on "
        "the QueryExpression."
    )
