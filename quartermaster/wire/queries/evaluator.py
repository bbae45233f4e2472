"""The child process that evaluates one XPath query. It imports only lxml, to start quickly.

Standard input is a line of JSON with the arguments of `_answer`, then the document. Standard
output is the reply. If there is none, the exit status and standard error say why.
"""

import json
import math
import resource
import sys
from decimal import Decimal
from typing import Any

from lxml import etree

INVALID, FAILED, OUT_OF_MEMORY, TOO_LARGE = 10, 11, 12, 13
# A parsed document takes up to this many times its size, and the reply as much again.
_TREE_FACTOR = 50
_UNKNOWN_NAMES = (
    etree.ErrorTypes.XPATH_UNDEF_PREFIX_ERROR,
    etree.ErrorTypes.XPATH_UNDEF_VARIABLE_ERROR,
    etree.ErrorTypes.XPATH_UNKNOWN_FUNC_ERROR,
    etree.ErrorTypes.XPATH_INVALID_ARITY,
)


def _answer(
    document: bytes,
    *,
    expression: str,
    prefixes: dict[str, str],
    reply_tag: str,
    seconds: int,
    memory_bytes: int,
    extra_bytes: int,
) -> bytes:
    # At a hard limit the kernel sends SIGKILL, which leaves no core file.
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    memory_bytes += 2 * _TREE_FACTOR * len(document)
    resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    parser = etree.XMLParser(huge_tree=True)
    root = etree.fromstring(document, parser)
    reply = etree.Element(reply_tag, nsmap=root.nsmap)
    declarations, room = len(etree.tostring(reply)), len(document) + extra_bytes
    # The lines of text that follow each element of the reply, and that open it.
    lines: dict[etree._Element, list[str]] = {}
    last = reply
    for item in _evaluate(root, expression, prefixes):
        if etree.iselement(item):
            # Unlike a copy, the text declares the prefixes that only QName values use.
            text = etree.tostring(item, with_tail=False)
            reply.append(last := etree.fromstring(text, parser))
            room -= len(text) - declarations + len(reply_tag)
        else:
            lines.setdefault(last, []).append(line := _as_text(item))
            room -= len(line) + 1
        if room < 0:
            sys.exit(TOO_LARGE)
    for element, following in lines.items():
        setattr(element, "text" if element is reply else "tail", "\n".join(following))
    return etree.tostring(reply)


def _evaluate(root: etree._Element, expression: str, prefixes: dict[str, str]) -> list[Any]:
    def value_of(path: str) -> Any:
        # XMLBeans calls the context node $this.
        return etree.XPath(path, namespaces=prefixes, regexp=False, smart_strings=False)(
            root, this=root
        )

    value = value_of(expression)
    if not isinstance(value, list):
        return [value]
    # lxml leaves the document node out of a node-set. Its element stands for it.
    if root not in value[:1] and value_of(f"count({expression})") > len(value):
        return [root, *value]
    return value


def _as_text(item: object) -> str:
    """Convert as XPath's string() does."""
    match item:
        case bool():
            return str(item).lower()
        case float() if math.isfinite(item):
            return format(Decimal(repr(item + 0.0)), "f").removesuffix(".0")
        case float():
            return str(Decimal(item))
        case (_, namespace):
            return str(namespace)
        case _:
            return str(item)


def _main() -> int:
    task = json.loads(sys.stdin.buffer.readline())
    try:
        sys.stdout.buffer.write(_answer(sys.stdin.buffer.read(), **task))
    except MemoryError:
        return OUT_OF_MEMORY
    except etree.XPathError as error:
        kinds = {entry.type for entry in error.error_log}
        if kinds & {etree.ErrorTypes.ERR_NO_MEMORY, etree.ErrorTypes.XPATH_MEMORY_ERROR}:
            return OUT_OF_MEMORY
        sys.stderr.write(str(error))
        return INVALID if kinds.intersection(_UNKNOWN_NAMES) else FAILED
    return 0


if __name__ == "__main__":
    sys.exit(_main())
