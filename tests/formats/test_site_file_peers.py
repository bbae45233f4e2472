import re
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from quartermaster.broker.peers.client import credentials_of
from quartermaster.cli import application
from quartermaster.formats.site_file.site import read_site
from quartermaster.model.peers import Brokering, Peer, Selector
from tests.support.key_files import save

URL = "http://127.0.0.1:8081/services/AgreementFactory"
NORTH = f'[peers.north]\nurl = "{URL}"\nuser = "broker"\npassword_file = "north.secret"\n'


@pytest.fixture
def read(tmp_path):
    def read(text, secret=b"open sesame\n"):
        (tmp_path / "north.secret").write_bytes(secret)
        (tmp_path / "broker.toml").write_text(text)
        return read_site(tmp_path / "broker.toml")[1].brokering

    return read


def test_a_peer_is_read_with_its_file_beside_the_site_file(read, tmp_path):
    peer = Peer(url=URL, user="broker", password_file=str(tmp_path / "north.secret"))
    assert read(NORTH) == Brokering(peers={"north": peer})


def test_the_broker_table_sets_selector_deadline_and_depth(read):
    found = read(NORTH + '[broker]\nselector = "least-used"\ndeadline = "PT2S"\ndepth = 1')
    assert found.selector is Selector.LEAST_USED
    assert (found.deadline, found.depth) == (timedelta(seconds=2), 1)


@pytest.mark.parametrize("secret", ["sésame", "sésame\n\n", "\ufeffsésame\r\n"])
def test_a_password_file_may_come_from_any_editor(read, secret):
    peer = read(NORTH, secret.encode()).peers["north"]
    assert credentials_of(peer).password.password == "sésame".encode()


@pytest.fixture
def refusal(tmp_path):
    """Return the message with which `apply` refuses a site file."""

    def refusal(text, secret=b"open sesame\n"):
        (tmp_path / "north.secret").write_bytes(secret)
        (tmp_path / "broker.toml").write_text(text)
        words = ["apply", str(tmp_path / "broker.toml"), "--data", str(tmp_path / "data")]
        result = CliRunner().invoke(application(words), words, catch_exceptions=False)
        assert result.exit_code == 2
        assert not (tmp_path / "data").exists()
        return result.stderr

    return refusal


@pytest.mark.parametrize("secret", [b"", b"broker\nsesame\n", "sesame".encode("utf-16")])
def test_a_file_that_is_no_password_is_named_and_not_shown(refusal, secret):
    message = refusal(NORTH, secret)
    assert re.search(r"peers\.north: .*north\.secret .*UTF-8", message)
    assert "sesame" not in message


def test_a_peer_may_be_reached_with_signatures_and_tls(read, tmp_path):
    certificate, key = save(tmp_path, "alice")
    peer = read(
        '[peers.north]\nurl = "https://127.0.0.1:8081"\ncertificate = "alice.pem"\n'
        'key = "alice.key"\ntrust = "alice.pem"\ntls_ca = "alice.pem"\n'
        'tls_certificate = "alice.pem"\ntls_key = "alice.key"'
    ).peers["north"]
    credentials = credentials_of(peer)
    assert credentials.signing
    assert credentials.tls == {"verify": str(certificate), "cert": (str(certificate), str(key))}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NORTH.replace("north.secret", "gone"), "gone cannot be read"),
        (NORTH.replace("password_file", "password"), "a file of its own"),
        (NORTH.replace('user = "broker"', ""), "user and password_file go together"),
        (NORTH.replace('"broker"', '""'), "peers.north.user: The text is empty"),
        (NORTH.replace("http://", ""), "peers.north: The server's URL must look like"),
        (NORTH.replace("peers.north", 'peers."a/b"'), "The peer name 'a/b' is not allowed"),
        (f'[peers.north]\nurl = "{URL}"', "or a certificate"),
        (NORTH + 'certificate = "north.secret"', '"trust"'),
        (NORTH + 'tls_ca = "north.secret"', "PEM"),
        (NORTH + '[broker]\nselector = "round_robin"', 'Did you mean "round-robin"?'),
        (NORTH + '[broker]\ndeadline = "PT5M"', "broker.deadline must be from"),
        (NORTH + "[broker]\ndepth = 0", "broker.depth must be from 1"),
        ("".join(NORTH.replace("peers.north", f"peers.n{n}") for n in range(65)), "64 peers"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_table_names_its_cause(refusal, text, cause):
    assert cause in refusal(text)
