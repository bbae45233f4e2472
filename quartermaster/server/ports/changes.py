"""Operations that change something: each counts once for a MessageID, and only at its address."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from lxml import etree

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.errors import BadSignature
from quartermaster.server.ports.calls import Call, Needs, Operation, key_in
from quartermaster.services.agreements.queries import check_still_booked
from quartermaster.services.repeats import answer_once
from quartermaster.wire.elements import Element, new

Outcome = TypeVar("Outcome")


def changing(
    request: str,
    run: Callable[[Call], Outcome],
    write_reply: Callable[[Call, Outcome], Element],
    needs: Needs = Needs.WRITE,
) -> Operation:
    """Make an operation whose reply is written in the transaction of its change."""

    def answer(call: Call) -> Element:
        if call.key:
            check_addressed(call)
        if not call.message_id:
            return write_reply(call, run(call))
        reply = answer_once(
            call.site,
            _digest(call),
            call.now,
            partial(run, call),
            lambda outcome: etree.tostring(write_reply(call, outcome)),
        )
        return etree.fromstring(reply)

    return Operation(request, answer, needs)


def booking(
    request: str,
    run: Callable[[Call], Agreement],
    write_reply: Callable[[Call, Agreement], Element],
) -> Operation:
    """Make an operation whose reply is an agreement's address, and nothing else.

    A repeat gets the first reply only while that agreement lasts.
    """

    def answer(call: Call) -> Element:
        made: list[Agreement] = []

        def book(call: Call) -> Agreement:
            made.append(run(call))
            return made[0]

        reply = changing(request, book, write_reply).run(call)
        if not made:
            check_still_booked(call.site, key_in("".join(reply.itertext())), call.now)
        return reply

    return Operation(request, answer)


def empty_reply(tag: str) -> Callable[[Call, None], Element]:
    return lambda _call, _outcome: new(tag)


def check_addressed(call: Call) -> None:
    """Refuse a signed request that someone on the path could have sent to another address."""
    if call.lacks_signed_address:
        raise BadSignature(
            "The signature does not say which address this request is for. "
            "Sign a wsa:To header that holds the address."
        )


def _digest(call: Call) -> str:
    """Hash who sent what where. Prefixes and indentation are left out, since a stack may vary them.

    The body counts, so that a client that reuses a MessageID never gets another message's reply.
    """
    caller = call.caller
    sender = caller.name if caller.name == caller.actor else f"{caller.actor} for {caller.name}"
    digest = hashlib.sha256(repr((sender, call.message_id, call.key)).encode())
    for element in call.message.iter():
        texts = [(text or "").strip() for text in (element.text, element.tail)]
        digest.update(repr((element.tag, sorted(element.items()), texts, len(element))).encode())
    return digest.hexdigest()
