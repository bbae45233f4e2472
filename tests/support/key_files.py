"""The keys for tests, as users keep them."""

from cryptography.hazmat.primitives import serialization

from quartermaster.model.certificates import as_pem
from tests.support.signing import signer


def save(folder, name, *, passphrase=None, pair=None):
    """Writes NAME.pem and NAME.key, and gives their paths."""
    pair = pair or signer(name)
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    certificate.write_text(as_pem(pair.certificate))
    key.write_text(pair.key_pem())
    if passphrase:
        lock = serialization.BestAvailableEncryption(passphrase.encode())
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        key.write_bytes(pair.key.private_bytes(*form, lock))
    return certificate, key
