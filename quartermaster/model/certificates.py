"""X.509 certificates, and the keys that go with them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import cast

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
