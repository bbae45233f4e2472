"""HTTP calls to the endpoint under test. Requests are text, so a check can vary or break them."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import requests
from requests.auth import HTTPBasicAuth

from quartermaster.conformance.results import Failed, require
from quartermaster.model.errors import InvalidRequest, Unavailable
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element, read_qname
from quartermaster.wire.namespaces import (
    SOAP11,
    WSA,
    WSAG,
    WSAG_NEG,
    WSRF_RL,
    WSRF_RP,
    XS,
    XSI,
    Namespace,
)

_TIMEOUT_SECONDS = 30
_REPLY_BYTES = 16 * 1024 * 1024
# A run is quicker than many a rate limit.
_TRIES, _MAX_PAUSE_SECONDS = 4, 10
_PORTS = {"http": 80, "https": 443}
_HEADERS = {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": '""'}
OWN = Namespace("own", "urn:quartermaster:conformance:1")
_PREFIXES = " ".join(
    f'xmlns:{ns.prefix}="{ns.uri}"'
    for ns in (SOAP11, WSA, WSAG, WSAG_NEG, WSRF_RL, WSRF_RP, XS, XSI, OWN)
)


@dataclass(frozen=True)
class HttpReply:
    status: int
    media_type: str
    content: bytes

    @cached_property
    def envelope(self) -> Element:
        try:
            return parse(self.content)
        except InvalidRequest:
            raise Failed(f"The reply (HTTP {self.status}) is not XML that SOAP allows.") from None

    @property
    def message(self) -> Element:
        message = self.envelope.find(f"{SOAP11('Body')}/*")
        if message is None:
            raise Failed(f"The reply (HTTP {self.status}) has nothing in a SOAP 1.1 Body.")
        return message

    @property
    def is_fault(self) -> bool:
        return self.message.tag == SOAP11("Fault")

    @property
    def is_served(self) -> bool:
        """False for a fault, and for whatever a server says at an address that it lacks."""
        is_soap = self.status == HTTPStatus.OK and self.media_type.endswith("/xml")
        return is_soap and not self.is_fault

    @property
    def reason(self) -> str:
        return self.message.findtext("faultstring", "")[:300]

    @property
    def fault_code(self) -> str:
        """The fault code, without any refinement after a dot."""
        code = self.fault().find("faultcode")
        namespace, brace, name = ("" if code is None else read_qname(code)).rpartition("}")
        return namespace + brace + name.partition(".")[0]

    def fault(self) -> Element:
        require(self.is_fault, "The request was served; a fault was due.")
        return self.message

    def answer(self, tag: str) -> Element:
        require(not self.is_fault, f"The request was refused: {self.reason}")
        require(self.message.tag == tag, f"The reply holds {self.message.tag!s}, not {tag}.")
        return self.message

    def header(self, tag: str) -> Element | None:
        return self.envelope.find(f"{SOAP11('Header')}/{tag}")

    def has_status(self, *statuses: int) -> None:
        due = " or ".join(map(str, statuses))
        require(self.status in statuses, f"The HTTP status is {self.status}, not {due}.")


class FactoryEndpoint:
    """The factory under test. No request goes to another origin, so no redirect is followed."""

    def __init__(
        self, url: str, credentials: tuple[str, str] | None, tls_ca: Path | None = None
    ) -> None:
        if _origin(url := url.strip()) is None:
            raise InvalidRequest(
                "The factory's URL must look like https://HOST/services/AgreementFactory, "
                "with no user or password in it."
            )
        self.url = url.removesuffix("?wsdl").removesuffix("?WSDL")
        self._verify = str(tls_ca) if tls_ca else True
        self._auth = HTTPBasicAuth(*map(str.encode, credentials)) if credentials else None

    def owns(self, address: str) -> bool:
        return _origin(address) == _origin(self.url)

    def beside(self, service: str) -> str:
        """Return the address of another service in the factory's folder."""
        parts = urlsplit(self.url)
        return parts._replace(
            path=f"{parts.path.rstrip('/').rpartition('/')[0]}/{service}"
        ).geturl()

    def send(
        self,
        body: bytes,
        headers: Mapping[str, str] | None = None,
        *,
        to: str | None = None,
        method: str = "POST",
        chunked: bool = False,
    ) -> HttpReply:
        address = to or self.url
        require(self.owns(address), f"{address[:300]} is on another origin, so it was not called.")
        try:
            for tries_left in reversed(range(_TRIES)):
                with requests.request(
                    method,
                    address,
                    data=_chunks(body) if chunked else body,
                    headers={**_HEADERS, **(headers or {})},
                    auth=self._auth,
                    verify=self._verify,
                    timeout=_TIMEOUT_SECONDS,
                    allow_redirects=False,
                    stream=True,
                ) as response:
                    reply = _read(response)
                if reply.status != HTTPStatus.TOO_MANY_REQUESTS or not tries_left:
                    break
                pause = response.headers.get("Retry-After", "")[:9]
                time.sleep(min(int(pause) if pause.isdecimal() else 1, _MAX_PAUSE_SECONDS))
        except requests.RequestException as error:
            raise Unavailable(
                f"{address} gave no answer ({type(error).__name__}). Check the URL, that the "
                "server runs, and that its TLS certificate is trusted."
            ) from error
        return reply


Check = Callable[[FactoryEndpoint], object]


def _origin(url: str) -> tuple[str, str, int] | None:
    with suppress(ValueError):
        # As requests will read it, since parsers differ on odd URLs.
        parts = urlsplit(requests.Request("POST", url).prepare().url or "")
        if parts.scheme in _PORTS and parts.hostname and "@" not in parts.netloc:
            return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]
    return None


def _chunks(body: bytes) -> Iterator[bytes]:
    return (body[start : start + 50] for start in range(0, len(body), 50))


def _read(response: requests.Response) -> HttpReply:
    content = bytearray()
    for piece in response.iter_content(64 * 1024):
        content += piece
        require(len(content) <= _REPLY_BYTES, f"The reply is larger than {_REPLY_BYTES} bytes.")
    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    return HttpReply(response.status_code, media_type, bytes(content))


def envelope(body: str, header: str = "", *, after_body: str = "") -> bytes:
    header = f"<soap:Header>{header}</soap:Header>" if header else ""
    content = f"{header}<soap:Body>{body}</soap:Body>{after_body}"
    return f"<soap:Envelope {_PREFIXES}>{content}</soap:Envelope>".encode()


def get_property(name: str, attributes: str = "") -> str:
    return f"<wsrf-rp:GetResourceProperty {attributes}>{name}</wsrf-rp:GetResourceProperty>"


GET_TEMPLATES = get_property("wsag:Template")
GET_UNKNOWN = get_property("own:NoSuchProperty")
PROPERTY_REPLY = WSRF_RP("GetResourcePropertyResponse")
