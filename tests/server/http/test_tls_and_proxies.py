import ipaddress
import socket
import sys
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from lxml import etree
from werkzeug import Request, Response
from werkzeug.test import Client

from quartermaster.conformance.endpoint import FactoryEndpoint
from quartermaster.conformance.runner import check_factory
from quartermaster.model.certificates import Signer, as_pem
from quartermaster.model.errors import InvalidSite
from quartermaster.server.http.proxies import TrustedProxies
from quartermaster.server.http.tls import Tls, server_context
from quartermaster.services.accounts.management import trust_certificate
from quartermaster.services.agreements.queries import history
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD
from tests.support.processes import launched
from tests.support.soap import Reply, envelope, get, offer

FACTORY = "/services/AgreementFactory"
FORWARDED = {
    "X-Forwarded-Proto": "https",
    "X-Forwarded-Host": "qm.example",
    "X-Forwarded-Prefix": "/site/",
}


def identity(folder, name):
    """A self-signed certificate for loopback, and the files of it and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    span = datetime(2020, 1, 1, tzinfo=UTC), datetime(2060, 1, 1, tzinfo=UTC)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(
            subject, subject, key.public_key(), x509.random_serial_number(), *span
        )
        .add_extension(loopback, critical=False)
        .sign(key, hashes.SHA256())
    )
    (pem := folder / f"{name}.pem").write_text(as_pem(certificate))
    (key_file := folder / f"{name}.key").write_text(Signer(certificate, key).key_pem())
    return certificate, (str(pem), str(key_file))


@pytest.fixture
def gunicorn(site, tmp_path):
    def launch(arguments):
        code = (
            "from quartermaster.server.http import serve, tls, worker; worker.HEAD_SECONDS = 3; "
            f"serve.serve({sqlite_url(tmp_path / 'site')!r}, host='127.0.0.1', port=0, "
            f"workers=1, {arguments})"
        )
        return launched(program=(sys.executable, "-c", code))

    return launch


def post(server, body, headers=(), **options):
    headers = {"Content-Type": "text/xml", **dict(headers)}
    url = server.url + FACTORY
    return Reply(requests.post(url, envelope(body), headers=headers, timeout=30, **options))


def test_over_tls_a_registered_certificate_or_a_password_signs_in(gunicorn, site, tmp_path, clock):
    own, bob, unregistered, stranger = (identity(tmp_path, name) for name in "sbux")
    (authorities := tmp_path / "ca.pem").write_text(as_pem(bob[0]) + as_pem(unregistered[0]))
    trust_certificate(site, "bob", bob[0])
    trusting = {"verify": own[1][0]}
    with gunicorn(f"tls=tls.Tls(*{own[1]}, {str(authorities)!r})") as server:
        assert server.url.startswith("https://")
        assert post(server, offer(), cert=bob[1], **trusting).address.startswith(server.url)
        ask = get("wsag:Template")
        assert post(server, ask, auth=("alice", PASSWORD), **trusting).status == 200
        assert post(server, ask, **trusting).status == 401
        assert "not trusted" in post(server, ask, cert=unregistered[1], **trusting).description
        with pytest.raises(requests.ConnectionError):
            post(server, ask, cert=stranger[1], **trusting)
        with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 30) as stalled:
            stalled.sendall(b"\x16\x03\x01")
            assert post(server, ask, cert=bob[1], **trusting).status == 200
            assert stalled.recv(100) == b""
        assert [summary.tenant for summary in history(site, clock.now)] == ["bob"]
        endpoint = FactoryEndpoint(server.url + FACTORY, ("alice", PASSWORD), own[1][0])
        assert {result.outcome for result in check_factory(endpoint)} == {"pass"}


def test_unusable_tls_files_are_a_plain_error(tmp_path):
    (pem, key), (_, other_key) = (identity(tmp_path, name)[1] for name in "ab")
    (locked := tmp_path / "locked.key").write_bytes(
        serialization.load_pem_private_key((tmp_path / "a.key").read_bytes(), None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(b"secret"),
        )
    )
    for bad_key in (other_key, locked, tmp_path / "absent", pem):
        with pytest.raises(InvalidSite, match="belong together"):
            server_context(Tls(pem, bad_key))
    with pytest.raises(InvalidSite, match="client CA"):
        server_context(Tls(pem, key, key))


@pytest.mark.parametrize("trusted", [True, False])
def test_forwarded_headers_count_only_from_a_trusted_proxy(gunicorn, trusted):
    with gunicorn(f"trusted_proxies=['{'127.0.0.0/8' if trusted else '192.0.2.1'}']") as server:
        base = "https://qm.example/site" if trusted else server.url
        wsdl = requests.get(f"{server.url}{FACTORY}?wsdl", headers=FORWARDED, timeout=30)
        assert etree.fromstring(wsdl.content).xpath("//@location")[0] == base + FACTORY
        address = post(server, offer(), FORWARDED, auth=("alice", PASSWORD)).address
        assert address.startswith(f"{base}/services/Agreement/")

        def sign_in(password, client):
            headers = {"X-Forwarded-For": client}
            return post(server, get("wsag:Template"), headers, auth=("bob", password)).status

        assert any(sign_in(f"guess {n}", "198.51.100.1") == 429 for n in range(20))
        if trusted:
            assert sign_in(PASSWORD, "198.51.100.2") == 200


@pytest.mark.parametrize(
    ("peer", "forwarded_for", "client"),
    [
        ("10.0.0.1", "198.51.100.1", "198.51.100.1"),
        ("10.0.0.1", "192.0.2.9, 198.51.100.1, 10.0.0.2", "198.51.100.1"),
        ("10.0.0.1", "198.51.100.1:4711", "198.51.100.1"),
        ("::1", "[2001:db8::1]:4711", "2001:db8::1"),
        ("10.0.0.1", "192.0.2.9, unknown", "10.0.0.1"),
        ("10.0.0.1", "", "10.0.0.1"),
        ("10.0.1.1", "198.51.100.1", "10.0.1.1"),
    ],
)
def test_the_client_is_the_last_hop_that_is_no_trusted_proxy(peer, forwarded_for, client):
    echo = Request.application(lambda request: Response(request.remote_addr))
    proxied = Client(TrustedProxies(["10.0.0.0/24", "::1"]).in_front_of(echo))
    headers = {"X-Forwarded-For": forwarded_for}
    assert proxied.get(headers=headers, environ_base={"REMOTE_ADDR": peer}).text == client


@pytest.mark.parametrize("text", ["proxy.example", "*", "10.0.0.0/33"])
def test_a_bad_proxy_address_is_a_plain_error(text):
    with pytest.raises(InvalidSite, match="trusted proxy"):
        TrustedProxies([text])
