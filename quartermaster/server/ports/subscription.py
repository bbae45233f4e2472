"""Subscribe, which the factory and each agreement serve, and the operations of a subscription."""

from quartermaster.server.ports.calls import SUBSCRIPTION_PATH, Call, Operation
from quartermaster.services.notifications import subscriptions
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import WSNT
from quartermaster.wire.notification import messages


def _subscribe(call: Call) -> Element:
    to, events, until = messages.read_subscribe(call.message)
    made = subscriptions.subscribe(
        call.site, call.caller, call.key or None, to, events, until, call.now
    )
    address = f"{call.base_url}{SUBSCRIPTION_PATH}{made.key}"
    return messages.write_subscribed(address, made.until, call.now)


def _renew(call: Call) -> Element:
    until = messages.read_renew(call.message)
    renewed = subscriptions.renew_subscription(call.site, call.caller, call.key, until, call.now)
    return messages.write_renewed(renewed.until, call.now)


def _unsubscribe(call: Call) -> Element:
    subscriptions.unsubscribe(call.site, call.caller, call.key, call.now)
    return messages.write_unsubscribed()


SUBSCRIBE = Operation(WSNT("Subscribe"), _subscribe)
OPERATIONS = (Operation(WSNT("Renew"), _renew), Operation(WSNT("Unsubscribe"), _unsubscribe))
