"""Answer one SOAP request: parse, authenticate, validate, dispatch, and write the reply."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from lxml import etree
from spyne import Fault, MethodContext
from werkzeug import Request, Response

from quartermaster.model.certificates import Signer
from quartermaster.model.errors import (
    BadSignature,
    InvalidRequest,
    NotAuthenticated,
    QuartermasterError,
    RateLimited,
    Unavailable,
)
from quartermaster.model.log_events import LogEvent
from quartermaster.server.monitoring.requests import ACCOUNT, OPERATION, OUTCOME
from quartermaster.server.ports.calls import Call
from quartermaster.server.soap.body import (
    NotXml,
    TooLarge,
    UnknownEncoding,
    announces_soap12,
    receive,
    reply_to,
    unpack,
)
from quartermaster.server.soap.credentials import CHALLENGE, HOW_TO_SIGN_IN, sign_in
from quartermaster.server.soap.dispatch import DISPATCHERS, Protocol11
from quartermaster.server.soap.headers import (
    FAULT_ACTION,
    Addressing,
    NotUnderstood,
    check_understood,
    read_addressing,
    read_project,
    relation_to,
)
from quartermaster.server.soap.message import Message
from quartermaster.server.soap.wsdl import reply_action
from quartermaster.services.accounts.authentication import Authenticator
from quartermaster.services.accounts.callers import act_for
from quartermaster.services.accounts.signing_keys import site_signer
from quartermaster.services.site import Site
from quartermaster.wire.elements import local_name, tag_of
from quartermaster.wire.faults import describe, write_fault
from quartermaster.wire.namespaces import SOAP11, SOAP12, WSA, Namespace
from quartermaster.wire.security.envelopes import (
    has_timestamp,
    is_signed,
    sign_envelope,
    stamp_envelope,
)
from quartermaster.wire.terms.brokering import ROUTE_HEADER, read_route
from quartermaster.wire.validation import check_message

log = logging.getLogger(__name__)
_VERSIONS = {soap("Envelope"): soap for soap in (SOAP11, SOAP12)}


class _VersionMismatch(InvalidRequest):
    """The envelope is in an unknown namespace: SOAP's VersionMismatch fault."""


class _InternalError(QuartermasterError):
    code = "InternalError"


# Any other error is the client's.
_FAULT_CODES: dict[type[QuartermasterError], str] = {
    NotUnderstood: "MustUnderstand",
    _VersionMismatch: "VersionMismatch",
    Unavailable: "Server",
    _InternalError: "Server",
}
_STATUSES: dict[type[QuartermasterError], int] = {
    NotAuthenticated: 401,
    BadSignature: 401,
    TooLarge: 413,
    NotXml: 415,
    UnknownEncoding: 415,
    RateLimited: 429,
}


@dataclass(frozen=True)
class SoapContext:
    site: Site
    authenticator: Authenticator
    clock: Callable[[], datetime]
    public_url: str | None


class Exchange:
    def __init__(self, backend: SoapContext, request: Request, port: str) -> None:
        self._backend = backend
        self._request = request
        self._port = port
        self._addressing: Addressing | None = None
        # Set once a request's signature has verified. Its reply or fault is then signed too.
        self._signer: Signer | None = None
        # WCF and CXF reject a reply without a timestamp if their request had one.
        self._timestamped = False
        # Until the envelope is read, the media type is the only sign of the SOAP version.
        self._use_version(SOAP12 if announces_soap12(request) else SOAP11)

    def _use_version(self, soap: Namespace) -> None:
        self._dispatcher = DISPATCHERS[self._port, soap]
        self._protocol: Protocol11 = self._dispatcher.app.out_protocol
        self._ctx = MethodContext(self._dispatcher, MethodContext.SERVER)

    def answer(self, base_url: str, key: str) -> Response:
        try:
            self._run(base_url, key)
            self._request.environ[OUTCOME] = "ok"
            return self._respond(200, reply_action(tag_of(self._ctx.out_object[0])))
        except QuartermasterError as error:
            return self._refuse(error)
        except Exception:
            log.exception(LogEvent("request_failed", port=self._port))
            return self._refuse(_InternalError("The server failed; its log has the cause."))
        finally:
            # The context is part of a cycle and would keep the documents until a collection.
            # spyne's `close` forces one, which stalls every thread.
            ctx = self._ctx
            ctx.in_document = ctx.in_header_doc = ctx.in_body_doc = ctx.udc = None
            ctx.out_document = ctx.out_body_doc = ctx.out_object = ctx.out_string = None

    def _run(self, base_url: str, key: str) -> None:
        message = self._read_message()
        self._use_version(_VERSIONS[tag_of(message.head)])
        ctx, backend = self._ctx, self._backend
        ctx.in_header_doc = self._protocol.headers_for_us(message.head)
        self._timestamped = has_timestamp(ctx.in_header_doc)
        self._addressing = relation_to(ctx.in_header_doc)
        if not is_signed(message.head):
            self._addressing = read_addressing(ctx.in_header_doc)
        if is_small := message.is_parsed:
            self._find_request(message)
        check_understood(ctx.in_header_doc, self._protocol.namespace)
        now = backend.clock()
        caller = sign_in(
            backend.authenticator,
            self._request,
            message,
            ctx.in_header_doc,
            backend.public_url,
            now,
        )
        self._request.environ[ACCOUNT] = caller.account.name
        if caller.signed:
            # Load the key first, so that no operation runs whose reply cannot be signed.
            self._signer = site_signer(backend.site, now)
            # A signed fault, too, repeats only what the caller signed.
            self._addressing = relation_to(caller.headers)
            self._addressing = read_addressing(caller.headers)
        project = read_project(ctx.in_header_doc, self._request.args.getlist("project"))
        if caller.signed and project != read_project(caller.headers, caller.signed_projects):
            raise BadSignature(
                "A signed request names its project in a signed qmb:Project header or wsa:To."
            )
        if not is_small:
            self._find_request(message)
        self._dispatcher.choose_operation(ctx)
        self._request.environ[OPERATION] = local_name(ctx.in_body_doc).removesuffix("Input")
        check_message(ctx.in_body_doc)
        route = read_route(self._request.headers.get(ROUTE_HEADER))
        ctx.udc = Call(
            backend.site,
            act_for(backend.site, caller.account, project, key),
            now,
            ctx.in_body_doc,
            base_url,
            key,
            route,
            message_id=self._addressing.message_id if self._addressing else None,
            lacks_signed_address=caller.signed and all(h.tag != WSA("To") for h in caller.headers),
            named_project=project,
        )
        self._dispatcher.run_operation(ctx)

    def _find_request(self, message: Message) -> None:
        self._ctx.in_document = message.envelope()
        self._protocol.decompose_incoming_envelope(self._ctx)

    def _read_message(self) -> Message:
        body = receive(self._request)
        if not body and self._request.authorization is None:
            # Some clients ask for the challenge before they send a body.
            raise NotAuthenticated(HOW_TO_SIGN_IN)
        message = Message(unpack(self._request, body))
        envelope = message.head
        if envelope.tag not in _VERSIONS:
            kind = _VersionMismatch if local_name(envelope) == "Envelope" else InvalidRequest
            raise kind(
                f"The message's root is {tag_of(envelope)}. Send a SOAP Envelope in the "
                f"namespace {SOAP11.uri} or {SOAP12.uri}."
            )
        return message

    def _refuse(self, error: QuartermasterError) -> Response:
        self._request.environ[OUTCOME] = error.code
        code = _FAULT_CODES.get(type(error), "Client")
        if type(error) is Unavailable:
            log.warning(LogEvent("site_unavailable", reason=error))
        detail = write_fault(error, self._backend.clock())
        self._ctx.out_error = Fault(code, describe(error), detail=detail)
        status = _STATUSES.get(type(error)) or self._fault_status(code)
        response = self._respond(status, FAULT_ACTION)
        if isinstance(error, NotAuthenticated):
            response.headers["WWW-Authenticate"] = CHALLENGE
        if isinstance(error, UnknownEncoding):
            response.headers["Accept-Encoding"] = "gzip"
        if isinstance(error, RateLimited):
            response.headers["Retry-After"] = str(error.retry_after)
        return response

    def _fault_status(self, code: str) -> int:
        """Return 400 for a Sender fault, as SOAP 1.2 asks, unless the client would not read it."""
        agent = self._request.user_agent.string
        # WCF, which sends no User-Agent, and CXF take a fault only from a 500.
        needs_500 = not agent or "CXF" in agent
        is_senders = self._protocol.namespace is SOAP12 and code == "Client"
        return 400 if is_senders and not needs_500 else 500

    def _respond(self, status: int, action: str) -> Response:
        ctx, protocol = self._ctx, self._protocol
        protocol.serialize(ctx, protocol.RESPONSE)
        if self._addressing is not None:
            header = etree.Element(protocol.namespace("Header"), nsmap={WSA.prefix: WSA.uri})
            ctx.out_document.insert(0, header)
            self._addressing.add_reply_headers(header, action)
        if self._signer is not None:
            sign_envelope(ctx.out_document, self._signer, self._backend.clock())
        elif self._timestamped:
            stamp_envelope(ctx.out_document, self._backend.clock())
        protocol.create_out_string(ctx)
        return reply_to(self._request, b"".join(ctx.out_string), status, protocol.mime_type)
