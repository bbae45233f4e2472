"""Signatures cross between signxml, which we use, and xmlsec, which zeep and xmlsec1 use."""

import re
import shutil
import subprocess
from datetime import UTC, datetime

import pytest
import xmlsec
import zeep
from lxml import etree
from zeep.wsse.signature import BinarySignature, Signature
from zeep.wsse.utils import WSU, get_security_header

from interop.test_zeep import offer as zeep_offer
from quartermaster.model.certificates import as_pem
from quartermaster.services.accounts.management import trust_certificate
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.services.agreements.queries import history
from quartermaster.wire.security.envelopes import sign_envelope
from quartermaster.wire.security.receipts import read_receipt
from tests.support.signing import signer
from tests.support.soap import Tenant, envelope, get, offer

DECLARATION = r' xmlns:\w+="[^"]*"'
SHA256 = {"signature_method": xmlsec.Transform.RSA_SHA256, "digest_method": xmlsec.Transform.SHA256}


@pytest.fixture(autouse=True)
def keys(site, clock, tmp_path):
    # xmlsec checks certificates against the real clock.
    clock.now = datetime.now(UTC).replace(microsecond=0)
    trust_certificate(site, "alice", signer("alice").certificate)
    rotate_key(site, clock.now, signer("site"))
    (tmp_path / "alice.key").write_text(signer("alice").key_pem())
    for name in ("alice", "site"):
        (tmp_path / f"{name}.pem").write_text(as_pem(signer(name).certificate))


class Signing:
    """zeep's own signer behind a timestamp. zeep then checks the reply with the site's key."""

    def __init__(self, folder, created, kind=BinarySignature, after=None, **methods):
        self._signature = kind(str(folder / "alice.key"), str(folder / "alice.pem"), **methods)
        self._site, self._created, self._after = str(folder / "site.pem"), created, after

    def apply(self, message, headers):
        get_security_header(message).append(WSU.Timestamp(WSU.Created(self._created)))
        message, headers = self._signature.apply(message, headers)
        return (self._after(message) if self._after else message), headers

    def verify(self, message):
        if message.find(".//{*}Fault") is None:
            zeep.wsse.signature.verify_envelope(message, self._site)
        return message


@pytest.fixture
def book(server, clock, tmp_path):
    def book(created=None, **options):
        wsse = Signing(tmp_path, created or clock.now.isoformat(), **SHA256 | options)
        url = f"{server}/services/AgreementFactory?wsdl"
        with zeep.Client(url, wsse=wsse) as client:
            return client.service.CreateAgreement(AgreementOffer=zeep_offer(client, peak=8))

    return book


@pytest.mark.parametrize("kind", [Signature, BinarySignature])
def test_zeeps_signatures_verify_with_us_and_ours_with_zeep(book, kind, site, clock):
    assert book(kind=kind).CreatedAgreementEPR.Address
    assert [summary.tenant for summary in history(site, clock.now)] == ["alice"]


@pytest.mark.parametrize("ending", ["Z", "+00:00", ".123Z"])
def test_created_may_be_spelt_in_any_way(book, clock, ending):
    assert book(created=f"{clock.now:%Y-%m-%dT%H:%M:%S}{ending}").CreatedAgreementEPR.Address


def test_a_signature_survives_a_stack_that_moves_namespaces_to_the_envelope(book):
    def hoisted(message):
        head, mark, body = etree.tostring(message, encoding=str).partition(":Body")
        declarations = set(re.findall(DECLARATION, body))
        assert declarations
        head = head.replace(":Envelope", ":Envelope" + "".join(declarations), 1)
        return etree.fromstring(head + mark + re.sub(DECLARATION, "", body))

    assert book(after=hoisted).CreatedAgreementEPR.Address


def test_a_changed_byte_or_sha1_fails_with_us(book, site, clock):
    def changed(message):
        return etree.fromstring(etree.tostring(message).replace(b'value="8', b'value="9'))

    with pytest.raises(zeep.exceptions.Fault, match="has changed"):
        book(after=changed)
    with pytest.raises(zeep.exceptions.Fault, match="too weak"):
        book(signature_method=xmlsec.Transform.RSA_SHA1)
    with pytest.raises(zeep.exceptions.Fault, match="too weak"):
        book(digest_method=xmlsec.Transform.SHA1)
    assert history(site, clock.now) == []


@pytest.fixture
def xmlsec1(tmp_path):
    if not shutil.which("xmlsec1"):
        pytest.skip("xmlsec1 is not installed.")

    def verifies(document):
        (tmp_path / "signed.xml").write_bytes(document)
        ids = [flag for name in ("Body", "Timestamp") for flag in ("--id-attr:Id", name)]
        trust = ["--pubkey-cert-pem", "site.pem", "--trusted-pem", "site.pem"]
        command = ["xmlsec1", "--verify", *trust, *ids, "signed.xml"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0

    return verifies


def test_our_replies_and_receipts_verify_with_xmlsec1_until_a_byte_changes(xmlsec1, alice, clock):
    address = alice.send(offer()).address
    request = etree.fromstring(envelope(get("wsag:Terms", "qmb:Receipt")))
    sign_envelope(request, signer("alice"), clock.now)
    reply = Tenant(alice.server, auth=None).post(etree.tostring(request), address)
    for document in (etree.tostring(reply.envelope), read_receipt(reply.body[1])):
        assert xmlsec1(document)
        assert not xmlsec1(document.replace(b">6<", b">7<"))
