"""Authenticate a request by its signature, password, token or TLS client certificate."""

import ssl
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import parse_qs, unquote, urlsplit

from cryptography import x509
from werkzeug import Request
from werkzeug.datastructures import Authorization

from quartermaster.model.accounts import Account
from quartermaster.model.certificates import Certificate
from quartermaster.model.errors import BadSignature, NotAuthenticated
from quartermaster.model.tokens import is_token
from quartermaster.server.soap.message import Message
from quartermaster.services.accounts.authentication import Authenticator
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import WSA, WSSE
from quartermaster.wire.security.envelopes import SignedEnvelope, is_signed
from quartermaster.wire.security.timestamps import check_times

CHALLENGE = 'Basic realm="Quartermaster", charset="UTF-8"'
HOW_TO_SIGN_IN = (
    "Send a user name and password, by HTTP Basic (in UTF-8) or in a WS-Security UsernameToken. "
    "An access token can be the password, or a bearer token."
)


@dataclass(frozen=True)
class Caller:
    account: Account
    # The headers that may be acted on: of a signed request, only those that the signature covers.
    headers: Sequence[Element]
    signed: bool = False
    # The `project` parameters in the query of a signed wsa:To.
    signed_projects: Sequence[str] = ()


def sign_in(
    authenticator: Authenticator,
    request: Request,
    message: Message,
    headers: Sequence[Element],
    public_url: str | None,
    now: datetime,
) -> Caller:
    """Authenticate the caller by signature, or else password or token, or else TLS certificate."""
    if is_signed(message.head):
        return _by_signature(authenticator, request, message, public_url, now)
    credentials: set[tuple[str | None, str]] = set()
    for security in (header for header in headers if header.tag == WSSE("Security")):
        check_times(security, now)
        credentials.update(map(_read_token, security.iterfind(WSSE("UsernameToken"))))
    certificate = _tls_certificate(request)
    if sent := http_credentials(request):
        is_bearer = sent[0] is None
        # A proxy may add a bearer token of its own, and a stack may send ours in both places.
        is_spare = any(sent[1] == secret for _, secret in credentials) or (
            not is_token(sent[1]) and (credentials or certificate)
        )
        if not (is_bearer and is_spare):
            credentials.add(sent)
    if len(credentials) > 1:
        raise NotAuthenticated("The request holds credentials that differ. Send only one set.")
    if credentials:
        return Caller(by_secret(authenticator, request, *credentials.pop(), now), headers)
    if certificate:
        return Caller(authenticator.by_tls(certificate, now), headers)
    raise NotAuthenticated(HOW_TO_SIGN_IN)


def http_credentials(request: Request) -> tuple[str | None, str] | None:
    """Return the name and secret in the Authorization header. A bearer token has no name."""
    match sent := request.authorization:
        case Authorization(type="basic"):
            return sent.username or "", sent.password or ""
        case Authorization(type="bearer"):
            return None, sent.token or ""
    # werkzeug reads only UTF-8. WCF and others send Latin-1, whatever the challenge asks for.
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            name, secret = b64decode(encoded.strip(), validate=True).decode("latin-1").split(":", 1)
            return name, secret
    return None


def by_secret(
    authenticator: Authenticator,
    request: Request,
    name: str | None,
    secret: str,
    now: datetime,
    *,
    can_sign: bool = True,
) -> Account:
    """Authenticate a password or an access token."""
    check = (
        authenticator.by_token if name is None or is_token(secret) else authenticator.by_password
    )
    return check(name or "", secret, request.remote_addr or "unknown", now, can_sign=can_sign)


def _by_signature(
    authenticator: Authenticator,
    request: Request,
    message: Message,
    public_url: str | None,
    now: datetime,
) -> Caller:
    covered: list[Element] = []
    projects: list[str] = []
    head = SignedEnvelope(message.head)

    def verify(certificate: Certificate) -> tuple[str, datetime]:
        envelope = head
        if not message.is_parsed:
            # A certificate is no secret, so naming one does not get a large Body parsed.
            head.check_key(certificate, now)
            envelope = SignedEnvelope(message.envelope())
        verified = envelope.verify(certificate, now)
        covered.extend(verified.headers)
        for to in ((header.text or "").strip() for header in covered if header.tag == WSA("To")):
            _check_address(to, request.path, public_url)
            projects.extend(parse_qs(urlsplit(to).query).get("project", ()))
        return verified.digest, verified.fresh_until

    account = authenticator.by_signature(head.certificate_id, head.is_by_key_of, verify, now)
    return Caller(account, covered, signed=True, signed_projects=projects)


def _check_address(to: str, path: str, public_url: str | None) -> None:
    """Raise unless a signed wsa:To is the address that was called.

    Without a public URL only the path is known: whoever resends a request also writes its Host.
    """
    own = (public_url or "").rstrip("/") + path
    try:
        signed = _normalized(to)
        is_own = signed == _normalized(own) if public_url else signed[-1].endswith(path)
    except ValueError:
        is_own = False
    if not is_own:
        raise BadSignature(f"The request was signed for another address (wsa:To). This is {own}.")


def _normalized(url: str) -> tuple[str, str | None, int | None, str]:
    parts = urlsplit(url)
    port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    return parts.scheme, parts.hostname, port, unquote(parts.path)


def _tls_certificate(request: Request) -> Certificate | None:
    connection = request.environ.get("gunicorn.socket")
    der = (
        connection.getpeercert(binary_form=True) if isinstance(connection, ssl.SSLSocket) else None
    )
    return x509.load_der_x509_certificate(der) if der else None


def _read_token(token: Element) -> tuple[str, str]:
    password = token.find(WSSE("Password"))
    if password is None or not password.get("Type", "PasswordText").endswith("PasswordText"):
        raise NotAuthenticated(
            "A UsernameToken needs a Password of type PasswordText. A PasswordDigest cannot be "
            "checked, because the site keeps only hashes of passwords."
        )
    return token.findtext(WSSE("Username"), "").strip(), password.text or ""
