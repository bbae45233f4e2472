"""`serve` and a tenant's commands, with TLS between them."""

from dataclasses import replace
from ipaddress import ip_address

import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256

from tests.support import PASSWORD
from tests.support.key_files import save
from tests.support.processes import running_server
from tests.support.signing import signer

BOOK = "reserve --pool compute --quantity 1 --end never --json"


def for_loopback(pair):
    old = pair.certificate
    dates = old.not_valid_before_utc, old.not_valid_after_utc
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(old.subject, old.subject, old.public_key(), 1, *dates)
    return replace(pair, certificate=builder.add_extension(names, False).sign(pair.key, SHA256()))


def test_tenants_reach_a_site_over_tls(run, site, tmp_path, monkeypatch):
    save(tmp_path, "server", pair=for_loopback(signer("server")))
    for name in ("carol", "other"):
        save(tmp_path, name)
    run("user add carol --certificate carol.pem --data site")
    (tmp_path / "site.pem").write_text(run("key show --pem --data site"))
    flags = "--tls-certificate server.pem --tls-key server.key --client-ca carol.pem"
    with running_server("site", *flags.split(), "--trusted-proxy", "127.0.0.1") as server:
        monkeypatch.setenv("QUARTERMASTER_URL", server.url)
        monkeypatch.setenv("QUARTERMASTER_PASSWORD", PASSWORD)
        assert "TLS certificate" in run("list --user alice", status=3)
        assert "TLS certificate" in run("list --user alice --tls-ca other.pem", status=3)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", "other.pem")
        monkeypatch.setenv("QUARTERMASTER_TLS_CA", "server.pem")
        for login, tenant in {
            "--user alice": "alice",
            "--tls-certificate carol.pem --tls-key carol.key": "carol",
            "--certificate carol.pem --key carol.key --trust site.pem": "carol",
        }.items():
            assert run(f"{BOOK} {login}")["tenant"] == tenant
        wsdl = requests.get(
            f"{server.url}/services/AgreementFactory?wsdl",
            headers={"X-Forwarded-Host": "qm.example"},
            verify="server.pem",
            timeout=30,
        )
        assert "https://qm.example/services/" in wsdl.text


@pytest.mark.parametrize("flag", ["--tls-key", "--client-ca"])
def test_half_of_the_tls_flags_never_serve_in_the_clear(run, flag):
    assert "--tls-certificate" in run(f"serve --data site {flag} any.pem", status=2)
