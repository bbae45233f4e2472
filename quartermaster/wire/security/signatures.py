"""XML Signature, through signxml. SHA-256 or better, RSA or ECDSA."""

from base64 import b64decode
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import rsa
from lxml import etree
from signxml.algorithms import (
    CanonicalizationMethod,
    DigestAlgorithm,
    SignatureConstructionMethod,
    SignatureMethod,
)
from signxml.exceptions import SignXMLException
from signxml.signer import XMLSigner
from signxml.verifier import SignatureConfiguration, XMLVerifier

from quartermaster.model.certificates import Certificate, Signer
from quartermaster.model.errors import BadSignature
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import DS

EXCLUSIVE = CanonicalizationMethod.EXCLUSIVE_XML_CANONICALIZATION_1_0
_SIGNATURE_BYTES = 32_768
_STRONG = ("SHA256", "SHA384", "SHA512")
_METHODS = frozenset(
    SignatureMethod[f"{key}_{digest}"] for key in ("RSA", "ECDSA") for digest in _STRONG
)
_DIGESTS = frozenset(DigestAlgorithm[digest] for digest in _STRONG)
# signxml lets these through when a signature's parts are missing or misspelt.
_MALFORMED = (
    ValueError,
    TypeError,
    AttributeError,
    IndexError,
    NotImplementedError,
    etree.LxmlError,
)


def sign(
    root: Element, signer: Signer, ids: Sequence[str] = (), key_info: Element | None = None
) -> Element:
    """Return a detached signature of the `ids`, or without them a signed copy of `root`."""
    maker: Any = XMLSigner(
        SignatureConstructionMethod.detached if ids else SignatureConstructionMethod.enveloped,
        SignatureMethod.RSA_SHA256
        if isinstance(signer.key, rsa.RSAPrivateKey)
        else SignatureMethod.ECDSA_SHA256,
        DigestAlgorithm.SHA256,
        # A document that stands alone also covers the prefixes that only its values use.
        EXCLUSIVE if ids else CanonicalizationMethod.CANONICAL_XML_1_0,
    )
    signed: Element = maker.sign(
        root,
        key=signer.key,
        cert=[signer.certificate],
        reference_uri=[f"#{id}" for id in ids] or None,
        key_info=key_info,
    )
    return signed


def verify(root: Element, parent: str, certificate: Certificate, at: datetime) -> list[bytes]:
    """Verify the signature under the path `parent`, and return what each reference covers."""
    expected = SignatureConfiguration(
        location=parent,
        expect_references=True,
        signature_methods=_METHODS,
        digest_algorithms=_DIGESTS,
        verification_time=at,
    )
    verifier: Any = XMLVerifier()
    try:
        results = verifier.verify(
            root, x509_cert=certificate, expect_config=expected, validate_schema=False
        )
    except (SignXMLException, *_MALFORMED) as error:
        if "forbidden by configuration" in str(error):
            raise BadSignature(
                "The signature is too weak. Use RSA or ECDSA, with SHA-256 or better: set the "
                f"signature algorithm to {SignatureMethod.RSA_SHA256.value} and the digest "
                f"algorithm to {DigestAlgorithm.SHA256.value}."
            ) from None
        why = (
            "what it covers has changed"
            if "Digest mismatch" in str(error)
            else "it is damaged, or not by that certificate's key"
        )
        raise BadSignature(f"The signature does not verify: {why}.") from None
    return [result.signed_data for result in results]


def check_key(root: Element, parent: str, certificate: Certificate, at: datetime) -> None:
    """Check that the certificate's key made the signature, whatever became of what it covers."""
    try:
        verify(root, parent, certificate, at)
    except BadSignature as error:
        # signxml turns to the references only once the signature's value has verified.
        if not str(error.__context__).startswith(("Digest mismatch", "Unable to resolve ref")):
            raise


def only_signature(parent: Element) -> Element:
    found = parent.findall(DS("Signature"))
    if len(found) != 1:
        raise BadSignature(f"There must be one signature here, and there are {len(found)}.")
    if len(etree.tostring(found[0])) > _SIGNATURE_BYTES:
        raise BadSignature(f"The signature is past the limit of {_SIGNATURE_BYTES} bytes.")
    return found[0]


def read_certificate(text: str | None) -> Certificate:
    try:
        certificate = x509.load_der_x509_certificate(b64decode(text or ""))
        certificate.public_key()
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise BadSignature("The signature's certificate is missing or damaged.") from None
    return certificate
