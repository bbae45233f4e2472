"""Subscribe to agreements' events, and read the notices that arrive."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from quartermaster.client.operations import Operations
from quartermaster.model.errors import InvalidRequest, ResourceUnknown, did_you_mean
from quartermaster.model.notifications import Event, Notice
from quartermaster.wire.documents import parse
from quartermaster.wire.notification import messages

Events = str | Iterable[str]


class SubscriptionHandle:
    """One subscription. `until` is the end that was last granted through this handle."""

    def __init__(self, operations: Operations, key: str, until: datetime | None = None) -> None:
        self._operations = operations
        self.key = key
        self.address = operations.subscription_address(key)
        self.until = until

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.address}>"

    def renew(self, until: datetime | timedelta | None = None) -> datetime:
        """Set the subscription's end and return it. None asks for the latest allowed."""
        self.until = self._operations.renew_subscription(self.key, until)
        return self.until

    def unsubscribe(self) -> None:
        self._operations.unsubscribe(self.key)


def subscribe(
    operations: Operations,
    agreement: str | None,
    url: str,
    events: Events,
    until: datetime | timedelta | None,
) -> SubscriptionHandle:
    if not url.isprintable():
        raise InvalidRequest("Notices go to a URL, like https://host/path.")
    wanted = frozenset(map(_event, [events] if isinstance(events, str) else events))
    return SubscriptionHandle(operations, *operations.subscribe(agreement, url, wanted, until))


def _event(word: str) -> Event:
    for event in Event:
        if event.lower() == re.sub("[-_ ]", "", word).lower():
            return event
    hint = did_you_mean(word, Event) or f" Use {', '.join(Event)}."
    raise InvalidRequest(f"There is no event {word[:80]!r}.{hint}")


def subscription_key(reference: str) -> str:
    key = reference.strip().rstrip("/").rpartition("/services/Subscription/")[2]
    if not re.fullmatch("[0-9a-f]{32}", key):
        raise ResourceUnknown(
            f"No subscription is known as {reference[:200]!r}. Give the key or the address that "
            "came back when you subscribed."
        )
    return key


def read_notices(body: bytes) -> list[Notice]:
    """Return the notices in a Notify request's body. Nothing proves who sent them."""
    try:
        notices = messages.read_notices(parse(body))
    except ValueError as error:
        raise InvalidRequest(f"The notice is not understood: {error}.") from None
    if not notices:
        raise InvalidRequest("The message is no Notify from a Quartermaster site.")
    return notices
