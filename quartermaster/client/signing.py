"""Sign the client's requests, and verify that the site signed each reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from quartermaster.model.certificates import Certificate, Signer, why_invalid
from quartermaster.model.errors import (
    BadSignature,
    NotAuthenticated,
    QuartermasterError,
    Unavailable,
)
from quartermaster.wire.elements import Element
from quartermaster.wire.faults import describe
from quartermaster.wire.namespaces import WSA
from quartermaster.wire.security.envelopes import SignedEnvelope, is_signed, sign_envelope


class UntrustedReply(BadSignature):
    def __init__(self, why: object) -> None:
        super().__init__(f"The reply is not trusted, though the site may have acted. {why}")


@dataclass(frozen=True)
class Signing:
    signer: Signer
    trusted: Sequence[Certificate]

    def sign(self, request: Element) -> None:
        sign_envelope(request, self.signer, datetime.now(UTC))

    def check(self, request: Element, reply: Element, fault: QuartermasterError | None) -> None:
        """Raise unless the site signed `reply` as its answer to `request`."""
        if is_signed(reply):
            try:
                self._verify(request, SignedEnvelope(reply))
            except BadSignature as error:
                raise UntrustedReply(error) from None
        # A site signs only for an authenticated caller. These two faults prove nothing anyway.
        elif not isinstance(fault, NotAuthenticated | Unavailable):
            raise UntrustedReply(
                f"It is an unsigned fault: {describe(fault)}" if fault else "It is not signed."
            )

    def _verify(self, request: Element, reply: SignedEnvelope) -> None:
        now = datetime.now(UTC)
        certificate = next(filter(reply.certificate_id.names, self.trusted), None)
        if certificate is None:
            raise BadSignature(
                "Its certificate is not among those that you trust. If the site has a new key, "
                "get its certificates from its operator."
            )
        if why := why_invalid(certificate, now):
            raise BadSignature(why)
        headers = reply.verify(certificate, now).headers
        answered = [header.text for header in headers if header.tag == WSA("RelatesTo")]
        if answered != [request.findtext(f"{{*}}Header/{WSA('MessageID')}", "")]:
            raise BadSignature("It was not signed as the answer to this request (wsa:RelatesTo).")
