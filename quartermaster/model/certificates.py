"""X.509 certificates, and the keys that go with them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, cast

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.text import format_time

Certificate = x509.Certificate
_LEAST_RSA_BITS, _LEAST_CURVE_BITS = 2048, 256


def fingerprint(certificate: Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


def thumbprint(certificate: Certificate) -> str:
    """Return the SHA-1 digest by which WS-Security names a certificate. It proves nothing."""
    return certificate.fingerprint(hashes.SHA1()).hex()


def key_identifier(certificate: Certificate) -> str:
    """Return the subject key identifier: the certificate's own, or else that of RFC 5280."""
    try:
        found = certificate.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    except (
        x509.ExtensionNotFound,
        x509.DuplicateExtension,
        x509.UnsupportedGeneralNameType,
        ValueError,
    ):
        found = x509.SubjectKeyIdentifier.from_public_key(certificate.public_key())
    return found.digest.hex()


def ids_of(certificate: Certificate) -> dict[str, str]:
    """Return the value of each kind of CertificateId."""
    return {
        "fingerprint": fingerprint(certificate),
        "serial": str(certificate.serial_number),
        "thumbprint": thumbprint(certificate),
        "key_identifier": key_identifier(certificate),
    }


@dataclass(frozen=True)
class CertificateId:
    """How a message names a certificate. Several can share a serial or a key identifier."""

    kind: Literal["fingerprint", "serial", "thumbprint", "key_identifier"]
    value: str

    @classmethod
    def of(cls, certificate: Certificate) -> "CertificateId":
        return cls("fingerprint", fingerprint(certificate))

    def names(self, certificate: Certificate) -> bool:
        return ids_of(certificate)[self.kind] == self.value


def as_pem(certificate: Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def read_certificates(pem: bytes) -> list[Certificate]:
    try:
        certificates = x509.load_pem_x509_certificates(pem)
        keys = [certificate.public_key() for certificate in certificates]
    except (ValueError, UnsupportedAlgorithm):
        raise InvalidRequest("That is no certificate in PEM form (BEGIN CERTIFICATE).") from None
    key = keys[0]
    strong_rsa = isinstance(key, rsa.RSAPublicKey) and key.key_size >= _LEAST_RSA_BITS
    strong_curve = isinstance(key, ec.EllipticCurvePublicKey) and key.key_size >= _LEAST_CURVE_BITS
    if not (strong_rsa or strong_curve):
        raise InvalidRequest(
            f"A certificate needs an RSA key of {_LEAST_RSA_BITS} bits or more, or an elliptic "
            f"curve of {_LEAST_CURVE_BITS} or more."
        )
    return certificates


def why_invalid(certificate: Certificate, at: datetime) -> str | None:
    if at < (first := certificate.not_valid_before_utc):
        return f"The certificate is not valid before {format_time(first)}."
    if at > (last := certificate.not_valid_after_utc):
        return f"The certificate expired at {format_time(last)}."
    return None


@dataclass(frozen=True)
class Signer:
    certificate: Certificate
    key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey

    @classmethod
    def from_pem(cls, certificate: bytes, key: bytes, passphrase: bytes | None = None) -> "Signer":
        own = read_certificates(certificate)[0]
        try:
            private = serialization.load_pem_private_key(key, passphrase)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise InvalidRequest(
                "That is no private key in PEM form, or its passphrase is missing or wrong."
            ) from None
        usable = isinstance(private, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey)
        if not usable or private.public_key() != own.public_key():
            raise InvalidRequest("The private key does not belong to the certificate.")
        return cls(own, cast(rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey, private))

    @classmethod
    def self_signed(cls, name: str, now: datetime, lifetime: timedelta) -> "Signer":
        """Make a self-signed certificate, with RSA since every WS-Security stack can check it."""
        key = rsa.generate_private_key(65537, 3072)
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        # From a day back, for clocks that run behind.
        validity, serial = (now - timedelta(days=1), now + lifetime), x509.random_serial_number()
        builder = x509.CertificateBuilder(subject, subject, key.public_key(), serial, *validity)
        return cls(builder.sign(key, hashes.SHA256()), key)

    def key_pem(self) -> str:
        return self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ).decode()
