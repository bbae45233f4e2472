"""Keys for tests."""

from datetime import UTC, datetime, timedelta
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes

from quartermaster.model.certificates import Signer


@cache
def signer(name, years=30):
    """Valid from 2020, so under both the real clock and a set one."""
    return Signer.self_signed(name, datetime(2020, 1, 1, tzinfo=UTC), timedelta(days=365 * years))


def issued(holder, *, by="site", serial=1, until=2050, identifier=None):
    """Return the holder's key with a certificate from an issuer, and optionally with an SKI."""
    key, issuer = signer(holder).key, signer(by)
    dates = datetime(2020, 1, 1, tzinfo=UTC), datetime(until, 1, 1, tzinfo=UTC)
    names = issuer.certificate.subject, signer(holder).certificate.subject
    builder = x509.CertificateBuilder(*names, key.public_key(), serial, *dates)
    if identifier:
        builder = builder.add_extension(x509.SubjectKeyIdentifier(identifier), critical=False)
    return Signer(builder.sign(issuer.key, hashes.SHA256()), key)
