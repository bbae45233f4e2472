"""Events as WS-Topics: each is a root topic in our reservation namespace."""

from collections.abc import Collection

from quartermaster.model.errors import InvalidRequest, did_you_mean
from quartermaster.model.notifications import Event
from quartermaster.wire.elements import Element, add, tag_of
from quartermaster.wire.namespaces import QM, WSNT

_DIALECT = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/"
_SIMPLE, _CONCRETE, _FULL = (_DIALECT + name for name in ("Simple", "Concrete", "Full"))
_TOPIC_NAMES = {event: f"{QM.prefix}:{event}" for event in Event}
_BY_TAG = {QM(event): event for event in Event}


class UnknownFilter(InvalidRequest):
    code = "UnknownFilter"

    def __init__(self, message: str, tag: str | None = None) -> None:
        super().__init__(message)
        self.tag = tag


class UnknownDialect(InvalidRequest):
    code = "UnknownDialect"


class InvalidTopic(InvalidRequest):
    code = "InvalidTopic"


class UnknownTopic(InvalidRequest):
    code = "UnknownTopic"


def add_topics(parent: Element, tag: str, events: Collection[Event]) -> None:
    expression = add(parent, tag, "|".join(_TOPIC_NAMES[event] for event in sorted(events)))
    expression.set("Dialect", _SIMPLE if len(events) == 1 else _FULL)


def read_filter(message: Element) -> frozenset[Event]:
    """Return the events that pass every part of the message's filter."""
    events = frozenset(Event)
    for expression in message.iterfind(f"{WSNT('Filter')}/*"):
        if expression.tag != WSNT("TopicExpression"):
            raise UnknownFilter(
                "The site filters only by wsnt:TopicExpression. Leave other filters out.",
                tag_of(expression),
            )
        events &= _read_topics(expression)
    if not events:
        raise InvalidTopic(
            "A notice must match every TopicExpression, and none can match these. Join the topics "
            f'with "|" in one expression of the dialect {_FULL}.'
        )
    return events


def _read_topics(expression: Element) -> frozenset[Event]:
    dialect = expression.get("Dialect", "").strip()
    if dialect not in (_SIMPLE, _CONCRETE, _FULL):
        raise UnknownDialect(f'The dialect "{dialect[:200]}" is unknown here. Use {_SIMPLE}.')
    names = [name.strip() for name in (expression.text or "").split("|")]
    if not all(names) or len(expression) or (len(names) > 1 and dialect != _FULL):
        raise InvalidTopic(
            f'Write one topic, like qm:Degraded, or several joined with "|" in the dialect {_FULL}.'
        )
    return frozenset(_read_topic(expression, name) for name in set(names))


def _read_topic(expression: Element, name: str) -> Event:
    prefix, _, local = name.rpartition(":")
    if event := _BY_TAG.get(f"{{{expression.nsmap.get(prefix or None)}}}{local}"):
        return event
    raise UnknownTopic(
        f'There is no topic "{name[:80]}". Use {", ".join(_TOPIC_NAMES.values())}, and declare qm '
        f"as {QM.uri}." + ("" if local in _TOPIC_NAMES else did_you_mean(local[:80], Event))
    )
