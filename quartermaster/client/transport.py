"""SOAP calls through zeep, with retries. Every failure becomes a QuartermasterError."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from time import monotonic, sleep
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import requests
import zeep
from zeep.wsa import WsAddressingPlugin
from zeep.wsdl import Document

from quartermaster.client.credentials import Credentials
from quartermaster.client.replies import (
    RepeatRefused,
    http_error,
    network_error,
    not_a_site,
    read_body,
)
from quartermaster.client.signing import Signing
from quartermaster.model.errors import InvalidRequest, RateLimited, Unavailable
from quartermaster.wire.addressing import REPEAT
from quartermaster.wire.documents import WSDL
from quartermaster.wire.elements import Element, add, child
from quartermaster.wire.namespaces import PREFIXES, QMG, SERVICES, SOAP11, WSA

# These only read, or any site knows a repeat by its AgreementId, OfferId or samples' times.
# The others are safe to repeat only at a site that knows one by its MessageID.
_IDEMPOTENT = frozenset(
    {
        "GetResourceProperty",
        "GetMultipleResourceProperties",
        "GetAvailability",
        "GetStatement",
        "GetReport",
        "ReviewUsage",
        "CreateAgreement",
        "CreatePendingAgreement",
        "Negotiate",
        "ReportUsage",
        "IssueTicket",
        "RedeemTicket",
    }
)
_BACKOFF_SECONDS = (0.2, 1.0)
_FACTORY_PATH = "/services/AgreementFactory"


@dataclass(frozen=True)
class Port:
    binding: str
    address: str


@dataclass(frozen=True)
class MessageId:
    """The wsa:MessageID that all copies of a request share."""

    uri: str = field(default_factory=lambda: uuid4().urn)
    # An earlier copy may have been acted on.
    is_repeat: bool = False


class Transport:
    """Calls one site. Addresses derive from `url`, so no reply can redirect the password."""

    def __init__(
        self,
        url: str,
        credentials: Credentials,
        timeout: float,
        session: requests.Session | None = None,
    ) -> None:
        self._base = _base_url(url)
        if credentials.tls and not self._base.startswith("https://"):
            raise InvalidRequest(f"TLS options need an https:// URL, and {self._base} is none.")
        self._signing, self._timeout = credentials.signing, timeout
        self._session = session or requests.Session()
        self._http = partial(_Http, self._session, credentials)
        self.factory = Port("AgreementFactorySoap11", self._base + _FACTORY_PATH)
        self.negotiation_factory = Port(
            "NegotiationFactorySoap11", f"{self._base}/services/NegotiationFactory"
        )

    def negotiation(self, key: str) -> Port:
        return Port("NegotiationSoap11", f"{self._base}/services/Negotiation/{key}")

    def agreement(self, key: str) -> Port:
        return Port("AgreementSoap11", f"{self._base}/services/Agreement/{key}")

    def subscription(self, key: str) -> Port:
        return Port("SubscriptionSoap11", f"{self._base}/services/Subscription/{key}")

    def call(
        self,
        port: Port,
        operation: str,
        *values: object,
        content: Sequence[Element] = (),
        message_id: MessageId | None = None,
        **fields: object,
    ) -> Element:
        """Call an operation and return the reply's body element.

        zeep writes `values` and `fields` into the request, and `content` follows them.
        """

        first = message_id or MessageId()

        def attempt(seconds: float, is_repeat: bool) -> Element:
            is_marked = (is_repeat or first.is_repeat) and operation not in _IDEMPOTENT
            # Written anew each time, since the site refuses a signed request that it has seen.
            finish = _FinishRequest(content, self._signing, MessageId(first.uri, is_marked))
            client: Any = zeep.Client(  # type: ignore[no-untyped-call]
                self._wsdl,
                transport=self._http(seconds),
                plugins=[finish],
                settings=zeep.Settings(raw_response=True),
            )
            service = client.create_service(SERVICES(port.binding), port.address)
            try:
                response = service[operation](*values, **fields)
            except requests.RequestException as error:
                raise network_error(self._base, error) from error
            return read_body(response, finish.request, self._signing)

        return _with_retries(attempt, self._timeout)

    def send(
        self, port: Port, operation: str, message: Element, message_id: MessageId | None = None
    ) -> Element:
        """Like `call`, but with a request that is already an XML element."""
        offered = self._wsdl.bindings[SERVICES(port.binding)].all()
        if operation not in offered:
            raise InvalidRequest(f"The site has no {operation}. Ask its operator to upgrade it.")
        body = offered[operation].input.body
        required = [name for name, element in body.type.elements if not element.is_optional]
        skipped: dict[str, Any] = dict.fromkeys(required, zeep.xsd.SkipValue)
        return self.call(port, operation, content=list(message), message_id=message_id, **skipped)

    def close(self) -> None:
        self._session.close()

    @cached_property
    def _wsdl(self) -> Any:
        # The site's WSDL comes unsigned, so it must not decide what gets signed.
        return shipped_wsdl() if self._signing else _with_prefixes(self._served_wsdl())

    def _served_wsdl(self) -> Any:
        address = f"{self.factory.address}?wsdl"
        try:
            document: Any = Document(address, self._http(self._timeout))  # type: ignore[arg-type]
        except requests.RequestException as error:
            raise network_error(self._base, error) from error
        except zeep.exceptions.Error as error:
            raise not_a_site(address) from error
        if SERVICES(self.factory.binding) not in document.bindings:
            raise not_a_site(address)
        return document


def _with_retries(attempt: Callable[[float, bool], Element], timeout: float) -> Element:
    """Retry `attempt` until the time-out. It gets the seconds left, and whether it is a repeat."""
    deadline, left = monotonic() + timeout, timeout
    pauses = iter(_BACKOFF_SECONDS)
    unanswered: Unavailable | None = None
    while True:
        try:
            return attempt(left, unanswered is not None)
        except RepeatRefused as refusal:
            raise unanswered or refusal from None
        except Unavailable as error:
            # A rate-limited request was not acted on.
            unanswered = unanswered if isinstance(error, RateLimited) else error
            asked = error.retry_after if isinstance(error, RateLimited) else None
            pause = asked or next(pauses, None)
            if pause is None or (left := deadline - monotonic() - pause) <= 0:
                raise
        sleep(pause)


@cache
def shipped_wsdl() -> Any:
    document = Document(str(WSDL), zeep.Transport())  # type: ignore[arg-type, no-untyped-call]
    return _with_prefixes(document)


def _with_prefixes(document: Any) -> Any:
    """Declare our prefixes, on which QName values in the whole message depend."""
    for prefix, uri in (*PREFIXES.items(), (QMG.prefix, QMG.uri)):
        document.types.set_ns_prefix(prefix, uri)
    return document


class _Http(zeep.Transport):
    """A zeep transport that sends the password only with a POST, and reads no local file."""

    def __init__(self, session: requests.Session, credentials: Credentials, timeout: float) -> None:
        super().__init__(session=session)  # type: ignore[no-untyped-call]
        self._password = credentials.password
        self._options: dict[str, Any] = {"timeout": timeout, **credentials.tls}

    def load(self, url: str) -> bytes:
        if not url.lower().startswith(("http://", "https://")):
            raise not_a_site(url)
        response = self.session.get(url, **self._options)
        if not response.ok:
            raise http_error(response)
        return response.content

    def post(self, address: str, message: bytes, headers: dict[str, str]) -> requests.Response:
        return self.session.post(
            address,
            data=message,
            headers=headers,
            auth=self._password,
            allow_redirects=False,
            **self._options,
        )


@dataclass
class _FinishRequest(zeep.Plugin):
    content: Sequence[Element]
    signing: Signing | None
    message_id: MessageId
    request: Element = field(init=False)

    def egress(
        self, envelope: Element, http_headers: object, *call: object
    ) -> tuple[Element, object]:
        envelope[-1][0].extend(self.content)
        addressing: Any = WsAddressingPlugin()
        addressing.egress(envelope, http_headers, *call)
        child(envelope[0], WSA("MessageID")).text = self.message_id.uri
        if self.message_id.is_repeat:
            add(envelope[0], REPEAT).set(SOAP11("mustUnderstand"), "1")
        if self.signing:
            # Signed with the rest, To, Action and MessageID tie a request to its use and its reply.
            self.signing.sign(envelope)
        self.request = envelope
        return envelope, http_headers


def _base_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in parts.netloc:
        raise InvalidRequest(
            "The server's URL must look like http://HOST:PORT or https://HOST, "
            "with no user or password in it."
        )
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix(_FACTORY_PATH)}"
