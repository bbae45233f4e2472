"""Calling one peer, with the broker's credentials there."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from functools import lru_cache
from itertools import islice
from pathlib import Path
from time import monotonic
from typing import TypeVar

from quartermaster.client.credentials import Credentials, Keys, read_credentials
from quartermaster.client.operations import Operations
from quartermaster.client.peer_transport import PeerTransport
from quartermaster.client.transport import Transport
from quartermaster.model import limits
from quartermaster.model.agreements.negotiations import Proposal
from quartermaster.model.errors import InvalidRequest, QuartermasterError, Unavailable
from quartermaster.model.peers import Peer
from quartermaster.wire.elements import child, text_of
from quartermaster.wire.faults import describe
from quartermaster.wire.namespaces import WSA, WSAG_NEG
from quartermaster.wire.negotiation.messages import read_reply, write_initiate, write_negotiate
from quartermaster.wire.terms.brokering import Route

Value = TypeVar("Value")

# Loading a key is slow, so a changed file is noticed only this often.
_REREAD_SECONDS = 10
# The readers of wire/ count on a valid message, and a peer's may be anything.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def credentials_of(peer: Peer) -> Credentials:
    if bool(peer.user) != bool(peer.password_file):
        raise InvalidRequest("user and password_file go together. Give both.")
    keys = Keys(
        certificate=peer.certificate,
        key=peer.key,
        trust=peer.trust,
        tls_ca=peer.tls_ca,
        tls_certificate=peer.tls_certificate,
        tls_key=peer.tls_key,
    )
    return read_credentials(peer.user, peer.password_file and _password(peer.password_file), keys)


def check_peer(peer: Peer) -> None:
    """Raise InvalidRequest for a URL or a file that cannot work. Nothing is sent."""
    Transport(peer.url, credentials_of(peer), timeout=1).close()


def _password(file: str) -> str:
    try:
        lines = Path(file).read_text(encoding="utf-8-sig").strip("\n").split("\n")
    except OSError as cause:
        raise InvalidRequest(f"{file} cannot be read: {cause.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidRequest(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    if len(lines) > 1 or not lines[0].strip() or "\0" in lines[0]:
        raise InvalidRequest(f"{file} must hold the password alone, on one line of UTF-8 text.")
    return lines[0]


class WrongReply(QuartermasterError):
    """A peer's reply is well-formed, but does not answer what was asked."""


class PeerClient(Operations):
    def __init__(self, transport: PeerTransport) -> None:
        super().__init__(transport)
        self._transport = transport

    def has_refused(self, error: QuartermasterError) -> bool:
        """Whether the error is the peer's answer, and not a failure to get or read one."""
        return error is self._transport.refusal

    def open(self, expires_at: datetime, agreement: str | None) -> str:
        """Open a negotiation that the peer ends in time even if the broker dies."""
        message = write_initiate(agreement and self.address_of(agreement), expires_at)
        reply = self._send(self._negotiation_factory, "InitiateNegotiation", message)
        address = text_of(child(reply, WSAG_NEG("CreatedNegotiationEPR")), WSA("Address"))
        return plain_key(address.rpartition("/")[2])

    def propose(self, key: str, proposals: Sequence[Proposal]) -> Iterator[Proposal]:
        """Send the proposals in as few rounds as the protocol allows, and yield the answers."""
        rest = iter(proposals)
        while some := list(islice(rest, limits.PROPOSALS)):
            reply = self._send(self._negotiation(key), "Negotiate", write_negotiate(some))
            yield from read_reply(reply).proposals


def plain_key(key: str) -> str:
    """Return the key if it is safe to put into an address. Raises WrongReply."""
    if not re.fullmatch(r"[0-9A-Za-z_-]{1,200}", key):
        raise WrongReply("The address in its reply is malformed.")
    return key


def exchange(
    peer: Peer, route: Route, task: Callable[[PeerClient], Value]
) -> Value | QuartermasterError:
    """Run a task at a peer. Return its value, the peer's refusal, or else Unavailable."""
    try:
        credentials = _credentials(peer, monotonic() // _REREAD_SECONDS)
        transport = PeerTransport(peer.url, credentials, route)
    except QuartermasterError as error:
        return Unavailable(describe(error))
    with closing(transport):
        client = PeerClient(transport)
        try:
            return task(client)
        except QuartermasterError as error:
            return error if client.has_refused(error) else Unavailable(describe(error))
        except _MALFORMED as error:
            return Unavailable(describe(WrongReply(f"Its reply is malformed: {error!r}")))


@lru_cache(maxsize=256)
def _credentials(peer: Peer, _period: float) -> Credentials:
    return credentials_of(peer)
