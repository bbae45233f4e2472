"""Certificates, keys and signed documents on disk. An error names its file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from quartermaster.model import limits
from quartermaster.model.certificates import Certificate, Signer, read_certificates
from quartermaster.model.errors import InvalidRequest
from quartermaster.wire import receipts

File = str | Path
# A signed agreement says more than the offer that made it.
_LARGEST_BYTES = 8 * limits.BODY_BYTES


def verify_receipt(document: bytes, trust: File) -> receipts.Receipt:
    """What the document says, if a certificate in the PEM file signed it. Needs no network."""
    return receipts.verify_receipt(document, load_certificates(trust))


def load_certificates(file: File) -> list[Certificate]:
    pem = load_bytes(file)
    with naming(file):
        return read_certificates(pem)


def load_signer(certificate: File, key: File | None, passphrase: str | None = None) -> Signer:
    """Without `key`, the certificate's file holds the key too."""
    # Alone first, so that an error is laid to the right file.
    load_certificates(certificate)
    pems = load_bytes(certificate), load_bytes(key or certificate)
    with naming(key or f"{certificate} (no key file was given)"):
        return Signer.from_pem(*pems, passphrase.encode() if passphrase else None)


def load_bytes(file: File) -> bytes:
    try:
        with Path(file).open("rb") as stream:
            content = stream.read(_LARGEST_BYTES + 1)
    except OSError as cause:
        raise InvalidRequest(f"{file} cannot be read: {cause.strerror}.") from None
    if len(content) > _LARGEST_BYTES:
        raise InvalidRequest(f"{file} is past the limit of {_LARGEST_BYTES} bytes.")
    return content


@contextmanager
def naming(file: File) -> Iterator[None]:
    try:
        yield
    except InvalidRequest as error:
        raise InvalidRequest(f"{file}: {error}") from None
