"""SOAP calls through zeep. Whatever goes wrong leaves here as one of the model's errors."""

from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import requests
import zeep
from requests.auth import HTTPBasicAuth
from zeep.wsdl import Document

from quartermaster.model.errors import (
    InvalidRequest,
    NotAuthenticated,
    QuartermasterError,
    Unavailable,
)
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element
from quartermaster.wire.faults import read_fault
from quartermaster.wire.namespaces import PREFIXES, SERVICES, SOAP11

_FACTORY_PATH = "/services/AgreementFactory"


@dataclass(frozen=True)
class Endpoint:
    binding: str
    address: str


class Transport:
    """Addresses are built from the URL given, so no reply can send the password elsewhere."""

    def __init__(self, url: str, user: str, password: str, timeout: float) -> None:
        self._base = _base_of(url)
        self._http = _Http(HTTPBasicAuth(user.encode(), password.encode()), timeout)
        self.factory = Endpoint("AgreementFactorySoap11", self._base + _FACTORY_PATH)

    def agreement(self, key: str) -> Endpoint:
        return Endpoint("AgreementSoap11", f"{self._base}/services/Agreement/{key}")

    def call(
        self,
        endpoint: Endpoint,
        operation: str,
        *values: object,
        content: Element | None = None,
        **fields: object,
    ) -> Element:
        """The reply's body element. zeep writes `values` and `fields`; `content` follows them."""
        try:
            client: Any = zeep.Client(  # type: ignore[no-untyped-call]
                self._wsdl,
                transport=self._http,
                plugins=[] if content is None else [_Insert(content)],
                settings=zeep.Settings(raw_response=True),
            )
            service = client.create_service(SERVICES(endpoint.binding), endpoint.address)
            response = service[operation](*values, **fields)
        except requests.RequestException as error:
            raise Unavailable(f"{self._base} {_trouble(error)}") from error
        return _read_reply(response)

    def close(self) -> None:
        self._http.session.close()

    @cached_property
    def _wsdl(self) -> object:
        address = f"{self.factory.address}?wsdl"
        try:
            document: Any = Document(address, self._http)  # type: ignore[arg-type]
        except zeep.exceptions.Error as error:
            raise _not_a_site(address) from error
        if SERVICES(self.factory.binding) not in document.bindings:
            raise _not_a_site(address)
        # QName values, in zeep's part of a message and in ours, count on these prefixes.
        for prefix, uri in PREFIXES.items():
            document.types.set_ns_prefix(prefix, uri)
        return document


class _Http(zeep.Transport):
    def __init__(self, credentials: HTTPBasicAuth, timeout: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._credentials, self._timeout = credentials, timeout

    def load(self, url: str) -> bytes:
        # zeep would also open any local file that a WSDL names.
        if not url.lower().startswith(("http://", "https://")):
            raise _not_a_site(url)
        response = self.session.get(url, timeout=self._timeout)
        if not response.ok:
            raise _http_error(response)
        return response.content

    def post(self, address: str, message: bytes, headers: dict[str, str]) -> requests.Response:
        return self.session.post(
            address,
            data=message,
            headers=headers,
            auth=self._credentials,
            timeout=self._timeout,
            allow_redirects=False,
        )


@dataclass
class _Insert(zeep.Plugin):
    content: Element

    def egress(self, envelope: Element, http_headers: object, *_: object) -> tuple[Element, object]:
        envelope[-1][0].append(self.content)
        return envelope, http_headers


def _base_of(url: str) -> str:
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


def _read_reply(response: requests.Response) -> Element:
    try:
        body = parse(response.content).find(f"{SOAP11('Body')}/*")
    except InvalidRequest:
        body = None
    if body is None:
        raise _http_error(response)
    if body.tag == SOAP11("Fault"):
        raise read_fault(body.find("detail"), body.findtext("faultstring", ""))
    return body


def _http_error(response: requests.Response) -> QuartermasterError:
    """For an answer that is no SOAP, as from a proxy."""
    status = response.status_code
    answer = f"{response.url} answered with HTTP {status}."
    if status == HTTPStatus.UNAUTHORIZED:
        return NotAuthenticated(f"{answer} Check the user and the password.")
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
        return Unavailable(f"{answer} Try again later.")
    if response.is_redirect:
        return InvalidRequest(f"{answer} Use the URL it points to: {response.headers['Location']}")
    return _not_a_site(f"{response.url} (HTTP {status})")


def _not_a_site(address: str) -> InvalidRequest:
    return InvalidRequest(f"{address} does not answer as a Quartermaster site. Check the URL.")


def _trouble(error: requests.RequestException) -> str:
    if isinstance(error, requests.Timeout):
        return "did not answer in time. Try again."
    # requests wraps the cause that a person can act on in several layers.
    cause: BaseException = error
    while inner := cause.__cause__ or cause.__context__:
        if isinstance(cause, OSError) and cause.strerror:
            break
        cause = inner
    return f"cannot be reached: {cause}. Check the URL, and that the server runs."
