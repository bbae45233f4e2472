"""SOAP calls through zeep, with retries. Every failure becomes a QuartermasterError."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from time import monotonic, sleep
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import requests
from lxml import etree

from quartermaster.client.credentials import Credentials
from quartermaster.client.replies import (
    RepeatRefused,
    http_error,
    network_error,
    not_a_site,
    read_body,
)
from quartermaster.model.errors import InvalidRequest, RateLimited, Unavailable
from quartermaster.wire.addressing import REPEAT
from quartermaster.wire.documents import WSDL
from quartermaster.wire.elements import Element, add
from quartermaster.wire.namespaces import SOAP11, WSA
from quartermaster.wire.projects import PROJECT_HEADER

# These only read, or any site knows a repeat by its AgreementId, OfferId or samples' times.
# The others are safe to repeat only at a site that knows one by its MessageID.
_IDEMPOTENT = frozenset(
    {
        "GetResourceProperty",
        "GetMultipleResourceProperties",
        "GetAvailability",
        "Preview",
        "GetStatement",
        "GetHistory",
        "GetEndedAgreement",
        "ListProjects",
        "GetReport",
        "ListTokens",
        "GetNoticeSettings",
        "SetNoticeSettings",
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
        self._credentials = credentials
        self.project: str | None = None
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
            envelope, action = self._write(port, operation, values, fields)
            envelope[-1][0].extend(content)
            self._address(envelope, port, action, MessageId(first.uri, is_marked))
            response = self._post(port.address, envelope, action, seconds)
            return read_body(response, envelope, self._signing)

        return _with_retries(attempt, self._timeout)

    def send(
        self, port: Port, operation: str, message: Element, message_id: MessageId | None = None
    ) -> Element:
        """Like `call`, but with a request that is already an XML element."""
        skipped = self._skipping_fields(port, operation)
        return self.call(port, operation, content=list(message), message_id=message_id, **skipped)

    def close(self) -> None:
        self._session.close()

    def _write(
        self, port: Port, operation: str, values: Sequence[object], fields: dict[str, object]
    ) -> tuple[Element, str]:
        """Return an envelope with an empty header, and the operation's action."""
        from quartermaster.client import zeep_requests

        return zeep_requests.write(self._wsdl, port.binding, operation, values, fields)

    def _skipping_fields(self, port: Port, operation: str) -> dict[str, Any]:
        """Return the fields with which `_write` leaves the body's element empty."""
        from quartermaster.client import zeep_requests

        return zeep_requests.skipping_fields(self._wsdl, port.binding, operation)

    def _address(self, envelope: Element, port: Port, action: str, message_id: MessageId) -> None:
        for name, text in (("Action", action), ("MessageID", message_id.uri), ("To", port.address)):
            add(envelope[0], WSA(name), text)
        if message_id.is_repeat:
            add(envelope[0], REPEAT).set(SOAP11("mustUnderstand"), "1")
        if self.project is not None:
            # A site that knows no projects must refuse, and not book on the user's own account.
            add(envelope[0], PROJECT_HEADER, self.project).set(SOAP11("mustUnderstand"), "1")
        if self._signing:
            # Signed with the rest, To, Action and MessageID tie a request to its use and its reply.
            self._signing.sign(envelope)

    def _post(self, url: str, envelope: Element, action: str, seconds: float) -> requests.Response:
        try:
            return self._session.post(
                url,
                data=etree.tostring(envelope, xml_declaration=True, encoding="utf-8"),
                headers={"Content-Type": "text/xml; charset=utf-8", "SOAPAction": f'"{action}"'},
                auth=self._credentials.password,
                allow_redirects=False,
                timeout=seconds,
                **self._credentials.tls,
            )
        except requests.RequestException as error:
            raise network_error(self._base, error) from error

    def _get(self, url: str) -> bytes:
        """Fetch a WSDL or a schema, without the password, and never from a local file."""
        if not url.lower().startswith(("http://", "https://")):
            raise not_a_site(url)
        try:
            response = self._session.get(url, timeout=self._timeout, **self._credentials.tls)
        except requests.RequestException as error:
            raise network_error(self._base, error) from error
        if not response.ok:
            raise http_error(response)
        return response.content

    @cached_property
    def _wsdl(self) -> Any:
        from quartermaster.client import zeep_requests

        # The site's WSDL comes unsigned, so it must not decide what gets signed.
        if self._signing:
            return shipped_wsdl()
        address = f"{self.factory.address}?wsdl"
        return zeep_requests.read_wsdl(address, self._get, self.factory.binding)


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
    from quartermaster.client import zeep_requests

    return zeep_requests.read_wsdl(str(WSDL))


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
