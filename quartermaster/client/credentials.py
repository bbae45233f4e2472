"""Load and check the client's password, token, certificates and keys. An error names its file."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from requests import PreparedRequest
from requests.auth import AuthBase, HTTPBasicAuth

from quartermaster.model import limits
from quartermaster.model.errors import InvalidRequest, NotAuthenticated, did_you_mean
from quartermaster.wire.security import receipts

# A client with a password never loads cryptography or signxml.
if TYPE_CHECKING:
    from quartermaster.client.signing import Signing
    from quartermaster.model.certificates import Certificate, Signer

File = str | Path
# A signed agreement is larger than the offer that made it.
_MAX_FILE_BYTES = 8 * limits.BODY_BYTES


class Keys(TypedDict, total=False):
    certificate: File | None
    key: File | None
    passphrase: str | None
    trust: File | None
    tls_ca: File | None
    tls_certificate: File | None
    tls_key: File | None


@dataclass(frozen=True)
class Credentials:
    signing: "Signing | None"
    # A password or a token.
    password: AuthBase | None
    # Keywords for each request: on a session, REQUESTS_CA_BUNDLE would override them.
    tls: dict[str, Any] = field(default_factory=dict)


class _Bearer(AuthBase):
    def __init__(self, token: str) -> None:
        self._token = token.strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise NotAuthenticated("The token holds characters that no token has. Copy it again.")

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def read_credentials(
    user: str | None, password: str | None, keys: Keys, token: str | None = None
) -> Credentials:
    for keyword in keys.keys() - (known := Keys.__annotations__):
        raise TypeError(f'There is no option "{keyword}".{did_you_mean(keyword, known)}')
    signing, tls = _signing(keys), _tls(keys)
    if token is not None:
        if signing or user is not None or password is not None:
            raise InvalidRequest("A token signs in alone. Give no user, password or certificate.")
        return Credentials(None, _Bearer(token), tls)
    if user is None and password is None and (signing or "cert" in tls):
        return Credentials(signing, None, tls)
    if signing:
        raise InvalidRequest("A signing certificate names the account. Give no user or password.")
    if user is None or password is None:
        raise InvalidRequest("Give a user and a password, a token, or a certificate.")
    return Credentials(None, HTTPBasicAuth(user.encode(), password.encode()), tls)


def _signing(keys: Keys) -> "Signing | None":
    certificate, key, trust = keys.get("certificate"), keys.get("key"), keys.get("trust")
    if not certificate:
        if key or trust:
            raise InvalidRequest(
                '"key" and "trust" need a certificate to sign with: the site signs its replies '
                "only to signed requests."
            )
        return None
    if not trust:
        raise InvalidRequest(
            'To check the replies, give "trust": a PEM file of the site\'s certificates. '
            "Its operator gets it from `quartermaster key show --pem`."
        )
    from quartermaster.client.signing import Signing

    return Signing(load_signer(certificate, key, keys.get("passphrase")), load_certificates(trust))


def _tls(keys: Keys) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if authority := keys.get("tls_ca"):
        try:
            ssl.create_default_context(cafile=authority)
        except OSError as cause:
            raise InvalidRequest(
                f"{authority} cannot be read as certificates in PEM form: {cause.strerror}."
            ) from None
        options["verify"] = str(authority)
    certificate, key = keys.get("tls_certificate"), keys.get("tls_key")
    if certificate:
        # Check now, because a bad file would later look like a server that is down.
        load_signer(certificate, key)
        options["cert"] = str(certificate), str(key or certificate)
    elif key:
        raise InvalidRequest("A TLS key needs its TLS certificate. Give both.")
    return options


def verify_receipt(document: bytes, trust: File) -> receipts.Receipt:
    """Verify a signed document offline against a PEM file of certificates, and read it."""
    return receipts.verify_receipt(document, load_certificates(trust))


def load_certificates(file: File) -> list["Certificate"]:
    from quartermaster.model.certificates import read_certificates

    pem = load_bytes(file)
    with naming(file):
        return read_certificates(pem)


def load_signer(certificate: File, key: File | None, passphrase: str | None = None) -> "Signer":
    """Load a certificate and its key. Without `key`, the certificate's file holds both."""
    from quartermaster.model.certificates import Signer

    # Read the certificate alone first, so that an error names the right file.
    load_certificates(certificate)
    pems = load_bytes(certificate), load_bytes(key or certificate)
    with naming(key or f"{certificate} (no key file was given)"):
        return Signer.from_pem(*pems, passphrase.encode() if passphrase else None)


def load_bytes(file: File) -> bytes:
    try:
        with Path(file).open("rb") as stream:
            content = stream.read(_MAX_FILE_BYTES + 1)
    except OSError as cause:
        raise InvalidRequest(f"{file} cannot be read: {cause.strerror}.") from None
    if len(content) > _MAX_FILE_BYTES:
        raise InvalidRequest(f"{file} is past the limit of {_MAX_FILE_BYTES} bytes.")
    return content


@contextmanager
def naming(file: File) -> Iterator[None]:
    """Put the file's name in front of any InvalidRequest that the block raises."""
    try:
        yield
    except InvalidRequest as error:
        raise InvalidRequest(f"{file}: {error}") from None
