"""Build the server's TLS context."""

import ssl
from dataclasses import dataclass
from pathlib import Path

from quartermaster.model.errors import InvalidSite


@dataclass(frozen=True)
class Tls:
    """The server's PEM files. With `client_ca`, clients may show a certificate that it issued."""

    certificate: Path
    key: Path
    client_ca: Path | None = None


def server_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        # With no passphrase at all, OpenSSL would prompt for one.
        context.load_cert_chain(tls.certificate, tls.key, password="")
    except OSError as error:
        raise InvalidSite(
            f"The TLS certificate {tls.certificate} and key {tls.key} cannot be used: "
            f"{error.strerror}. Give two PEM files that belong together, with no passphrase."
        ) from None
    if tls.client_ca is not None:
        try:
            context.load_verify_locations(tls.client_ca)
        except OSError as error:
            raise InvalidSite(
                f"The client CA file {tls.client_ca} cannot be used: {error.strerror}. "
                "Give certificates in PEM form."
            ) from None
        # Other tenants sign in with a password or a signature.
        context.verify_mode = ssl.CERT_OPTIONAL
    return context
