"""What the commands say about a certificate."""

from dataclasses import dataclass
from datetime import datetime

from quartermaster.model.certificates import Certificate, fingerprint


@dataclass(frozen=True)
class CertificateView:
    fingerprint: str
    subject: str
    expires: datetime


def view_of(certificate: Certificate) -> CertificateView:
    subject = certificate.subject.rfc4514_string()
    return CertificateView(fingerprint(certificate), subject, certificate.not_valid_after_utc)
