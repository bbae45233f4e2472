"""Subscribing, and emptying the outbox without a socket."""

from quartermaster.model.notifications import Endpoint
from quartermaster.services.notifications.outbox import deliver_next
from quartermaster.services.notifications.subscriptions import subscribe
from tests.support.parts import ALICE

HOOKS = "https://shop.example/hooks"


def listen(site, now, *events, to=HOOKS, by=ALICE, key=None, until=None):
    return subscribe(site, by, key, Endpoint(to), frozenset(events), until, now)


def drain(site, now, arrives=lambda message: True):
    """The notices that were tried."""
    tried = []
    while deliver_next(site, lambda m: tried.append(m.notice) or arrives(m), now):
        pass
    return tried
