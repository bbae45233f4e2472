"""Subscribe, which the factory and each agreement serve, and the operations of a subscription."""

from quartermaster.model.notifications import Subscription
from quartermaster.server.ports.calls import SUBSCRIPTION_PATH, Call
from quartermaster.server.ports.changes import changing, check_addressed
from quartermaster.services.notifications import subscriptions
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import WSNT
from quartermaster.wire.notification import messages


def _subscribe(call: Call) -> Subscription:
    # At the factory too, where one that was meant for an agreement would cover them all.
    check_addressed(call)
    to, events, until = messages.read_subscribe(call.message)
    return subscriptions.subscribe(
        call.site, call.caller, call.key or None, to, events, until, call.now
    )


def _write_subscribed(call: Call, made: Subscription) -> Element:
    address = f"{call.base_url}{SUBSCRIPTION_PATH}{made.key}"
    return messages.write_subscribed(address, made.until, call.now)


def _renew(call: Call) -> Subscription:
    until = messages.read_renew(call.message)
    return subscriptions.renew_subscription(call.site, call.caller, call.key, until, call.now)


def _write_renewed(call: Call, renewed: Subscription) -> Element:
    return messages.write_renewed(renewed.until, call.now)


def _unsubscribe(call: Call) -> None:
    subscriptions.unsubscribe(call.site, call.caller, call.key, call.now)


SUBSCRIBE = changing(WSNT("Subscribe"), _subscribe, _write_subscribed)
OPERATIONS = (
    changing(WSNT("Renew"), _renew, _write_renewed),
    changing(WSNT("Unsubscribe"), _unsubscribe, lambda *_: messages.write_unsubscribed()),
)
