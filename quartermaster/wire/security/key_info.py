"""Read which certificate a signature's ds:KeyInfo names, in each form of the X.509 profile."""

from base64 import b64decode, b64encode
from collections.abc import Mapping

from quartermaster.model.certificates import CertificateId
from quartermaster.model.errors import BadSignature
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import DS, WSSE
from quartermaster.wire.security.signatures import read_certificate

_SEQUENCE = b"\x30"
_LONG_FORM = 0x80


def read_key_info(signature: Element, by_id: Mapping[str, Element]) -> CertificateId:
    """Return the id of the signer's certificate. `by_id` maps reference URIs to elements."""

    def find(tag: str) -> Element | None:
        return signature.find(f"{DS('KeyInfo')}//{tag}")

    if (reference := find(WSSE("Reference"))) is not None:
        if (token := by_id.get(reference.get("URI", ""))) is None:
            raise BadSignature("The signature refers to a token that is not in the message.")
        return _read_token(token)
    for tag in (DS("X509Certificate"), WSSE("BinarySecurityToken"), WSSE("KeyIdentifier")):
        if (token := find(tag)) is not None:
            return _read_token(token)
    if (identifier := find(DS("X509SKI"))) is not None:
        return CertificateId("key_identifier", _decode(identifier).hex())
    serial = signature.findtext(f"{DS('KeyInfo')}//{DS('X509SerialNumber')}", "").strip()
    if serial.isascii() and serial.isdigit() and len(serial) < 100:
        # Stacks spell an issuer's name in different ways, so the key tells equal serials apart.
        return CertificateId("serial", str(int(serial)))
    raise BadSignature(
        "The signature names no certificate. Send it as a BinarySecurityToken, or give its "
        "thumbprint, its subject key identifier, or its issuer and serial number."
    )


def _read_token(token: Element) -> CertificateId:
    match token.get("ValueType", "X509v3").rpartition("#")[2]:
        case "X509v3" | "X509v1" | "X509":
            return CertificateId.of(read_certificate(token.text))
        case "X509PKIPathv1":
            last = _last_in_path(_decode(token))
            return CertificateId.of(read_certificate(b64encode(last).decode()))
        case "ThumbprintSHA1":
            return CertificateId("thumbprint", _decode(token).hex())
        case "X509SubjectKeyIdentifier":
            return CertificateId("key_identifier", _decode(token).hex())
        case other:
            raise BadSignature(
                f'The signature\'s token has the ValueType "{other[:80]}". Use X509v3, '
                "X509PKIPathv1, ThumbprintSHA1 or X509SubjectKeyIdentifier."
            )


def _decode(element: Element) -> bytes:
    try:
        return b64decode(element.text or "")
    except ValueError:
        raise BadSignature("The signature's token or key identifier is not base64.") from None


def _last_in_path(path: bytes) -> bytes:
    """Return the signer's certificate from a PkiPath. Its issuers, before it, count for nothing."""
    last, (start, end) = b"", _content_of(path, 0)
    while start < end:
        following = _content_of(path, start)[1]
        last, start = path[start:following], following
    return last


def _content_of(der: bytes, at: int) -> tuple[int, int]:
    """Return where the content of the DER SEQUENCE at this offset starts and ends."""
    start, length = at + 2, int.from_bytes(der[at + 1 : at + 2])
    if length > _LONG_FORM:
        start += length - _LONG_FORM
        length = int.from_bytes(der[at + 2 : start])
    if der[at : at + 1] != _SEQUENCE or not length or start + length > len(der):
        raise BadSignature("The signature's certificate path is damaged.")
    return start, start + length
