"""Subscribing, and emptying the outbox without a socket."""

from quartermaster.model.notifications import Endpoint
from quartermaster.services.notifications.outbox import deliver, due_messages
from quartermaster.services.notifications.subscriptions import subscribe
from tests.support.parts import ALICE

HOOKS = "https://shop.example/hooks"


def listen(site, now, *events, to=HOOKS, by=ALICE, key=None, until=None):
    return subscribe(site, by, key, Endpoint(to), frozenset(events), until, now)


def deliver_next(site, send, now):
    """Try one message that is due. Return False if none is."""
    if due := due_messages(site, now):
        deliver(site, due[0], send, now)
    return bool(due)


def drain(site, now, arrives=lambda message: True):
    """Try every notice that is due, and return them."""
    tried = []
    while deliver_next(site, lambda m: tried.append(m.notice) or arrives(m), now):
        pass
    return tried
