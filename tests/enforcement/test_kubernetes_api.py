"""Calls to an API server that is busy, or whose CA is as old clusters make it."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.kubernetes import api
from quartermaster.enforcement.kubernetes.api import Api
from quartermaster.model.delivery.enforcement import KubernetesSetup


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.calls += 1
        is_busy = bool(self.server.busy)
        self.send_response(429 if is_busy else 200)
        if is_busy and (retry_after := self.server.busy.pop(0)):
            self.send_header("Retry-After", retry_after)
        body = b"Too many requests.\n" if is_busy else b'{"kind": "List", "items": []}'
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has two CAs with no key usage, and the first one's certificates for two addresses."""
    folder = tmp_path_factory.mktemp("certificates")
    (folder / "token").write_text("token")
    (folder / "empty.cnf").touch()
    common = "openssl req -config empty.cnf -x509 -newkey ed25519 -nodes"
    signed = "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:"
    for name, options in {
        "ca": "-addext basicConstraints=critical,CA:TRUE",
        "other-ca": "-addext basicConstraints=critical,CA:TRUE",
        "server": f"{signed}127.0.0.1",
        "elsewhere": f"{signed}127.0.0.2",
    }.items():
        command = f"{common} -subj /CN={name} -keyout {name}.key -out {name}.crt {options}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def server(request, folder, monkeypatch):
    monkeypatch.setattr(api, "_pauses", {})
    name = getattr(request, "param", "server")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / f"{name}.crt", folder / f"{name}.key")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.calls, server.busy = 0, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def strict_python(monkeypatch):
    """Makes every TLS context start out as strict as those of Python 3.13."""

    def start_strict(context, *arguments, **options):
        context.verify_flags |= ssl.VERIFY_X509_STRICT

    monkeypatch.setattr(ssl.SSLContext, "__init__", start_strict)


def list_pods(server, folder, ca="ca"):
    setup = KubernetesSetup(
        server=f"https://127.0.0.1:{server.server_port}",
        token_file=str(folder / "token"),
        ca_file=str(folder / f"{ca}.crt"),
    )
    return Api(setup).items("pods")


def test_a_ca_with_no_key_usage_is_trusted_and_no_other(server, folder, strict_python):
    assert list_pods(server, folder) == []
    with pytest.raises(BackendError, match="unable to get local issuer"):
        list_pods(server, folder, "other-ca")


@pytest.mark.parametrize("server", ["elsewhere"], indirect=True)
def test_the_name_is_still_checked(server, folder, strict_python):
    with pytest.raises(BackendError, match="IP address mismatch"):
        list_pods(server, folder)


@pytest.mark.parametrize(
    ("retry_afters", "pauses"),
    [
        (["7"], [7]),
        (["86400"], [300]),
        (["", "soon", "1", "", "", "", ""], [1, 2, 4, 8, 16, 30, 30]),
    ],
)
def test_a_busy_server_is_left_alone_for_a_while(server, folder, monkeypatch, retry_afters, pauses):
    seconds = 0
    monkeypatch.setattr(api, "monotonic", lambda: seconds)
    for _ in range(2):
        server.busy, server.calls = list(retry_afters), 0
        for calls, pause in enumerate(pauses, start=1):
            for step in (pause - 0.5, 0.5):
                with pytest.raises(BackendError, match=f"HTTP 429.* {pause} s"):
                    list_pods(server, folder)
                seconds += step
            assert server.calls == calls
        assert list_pods(server, folder) == []
