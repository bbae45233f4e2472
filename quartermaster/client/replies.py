"""Turn an HTTP response or a network failure into a SOAP body or a QuartermasterError."""

import ssl
from http import HTTPStatus
from typing import TYPE_CHECKING

import requests

from quartermaster.model.errors import (
    InvalidRequest,
    NotAuthenticated,
    QuartermasterError,
    RateLimited,
    Unavailable,
)
from quartermaster.wire.addressing import REPEAT
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element
from quartermaster.wire.faults import read_fault
from quartermaster.wire.namespaces import SOAP11

if TYPE_CHECKING:
    from quartermaster.client.signing import Signing


class RepeatRefused(Unavailable):
    """The site does not know qmb:Repeat, so it has not acted on this copy."""


def read_body(response: requests.Response, request: Element, signing: "Signing | None") -> Element:
    try:
        envelope = parse(response.content)
    except InvalidRequest:
        raise http_error(response) from None
    if (body := envelope.find(f"{SOAP11('Body')}/*")) is None:
        raise http_error(response)
    fault = None
    if body.tag == SOAP11("Fault"):
        is_repeat = request.find(f"{SOAP11('Header')}/{REPEAT}") is not None
        if is_repeat and body.findtext("faultcode", "").endswith("MustUnderstand"):
            raise RepeatRefused("An earlier copy may have got through, and the site cannot tell.")
        fault = read_fault(body.find("detail"), body.findtext("faultstring", ""))
    if signing:
        signing.check(request, envelope, fault)
    if isinstance(fault, RateLimited):
        fault.retry_after = _retry_after(response)
    if fault:
        raise fault
    return body


def http_error(response: requests.Response) -> QuartermasterError:
    """Return the error for a response that is not SOAP, such as a proxy's."""
    status = response.status_code
    answer = f"{response.url} answered with HTTP {status}."
    if status == HTTPStatus.UNAUTHORIZED:
        return NotAuthenticated(f"{answer} Check the user and the password.")
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return RateLimited(answer, _retry_after(response))
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return Unavailable(f"{answer} Try again later.")
    if response.is_redirect:
        return InvalidRequest(f"{answer} Use the URL it points to: {response.headers['Location']}")
    return not_a_site(f"{response.url} (HTTP {status})")


def not_a_site(address: str) -> InvalidRequest:
    return InvalidRequest(f"{address} does not answer as a Quartermaster site. Check the URL.")


def not_offered(operation: str) -> InvalidRequest:
    return InvalidRequest(f"The site has no {operation}. Ask its operator to upgrade it.")


def network_error(address: str, error: requests.RequestException) -> QuartermasterError:
    if isinstance(error, requests.Timeout):
        return Unavailable(f"{address} did not answer in time. Try again.")
    # requests wraps the cause that a person can act on in several layers.
    cause: BaseException = error
    while inner := cause.__cause__ or cause.__context__:
        if isinstance(cause, OSError) and cause.strerror:
            break
        cause = inner
    if isinstance(cause, ssl.SSLCertVerificationError):
        return NotAuthenticated(
            f"The TLS certificate of {address} is not trusted: {cause.verify_message}. "
            "Check the host name, or give the certificate of its CA."
        )
    return Unavailable(
        f"{address} cannot be reached: {cause}. Check the URL, and that the server runs."
    )


def _retry_after(response: requests.Response) -> int | None:
    seconds = response.headers.get("Retry-After", "").strip()
    return int(seconds) if seconds.isdecimal() and len(seconds) < 10 else None
