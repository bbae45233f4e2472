import socket
from urllib.parse import urljoin

import pytest
import requests
from lxml import etree

from quartermaster.model.errors import InvalidSite
from quartermaster.server.application import create_application
from quartermaster.server.http.serve import serve
from quartermaster.store.database import sqlite_url
from tests.support.processes import running_server
from tests.support.soap import Tenant, constant, interval, offer
from tests.support.threads import serving

WSDL = "/services/AgreementFactory?wsdl"


def fetch(url, **headers):
    response = requests.get(url, headers=headers, timeout=30)
    assert response.status_code == 200
    return etree.fromstring(response.content)


def test_the_wsdl_and_all_its_imports_come_from_the_server_without_sign_in(server):
    seen, waiting = set(), {server + WSDL}
    while waiting:
        seen.add(url := waiting.pop())
        assert url.startswith(server)
        waiting |= {urljoin(url, path) for path in fetch(url).xpath("//@schemaLocation")} - seen
    assert f"{server}/xsd/reservation.xsd" in seen


def test_the_wsdl_has_the_address_that_the_client_used(server):
    addresses = fetch(server + WSDL, Host="qm.example:81").xpath("//@location")
    assert addresses[:2] == ["http://qm.example:81/services/AgreementFactory"] * 2


def test_a_public_url_is_in_every_address(site, clock):
    application = create_application(site, clock=clock, public_url="https://qm.example/site/")
    with serving(application) as server:
        addresses = [*fetch(server + WSDL).xpath("//@location")]
        addresses.append(Tenant(server).send(offer()).address)
    assert all(a.startswith("https://qm.example/site/services/") for a in addresses)


@pytest.mark.parametrize(
    ("path", "status"), [("/soap", 404), ("/xsd/none.xsd", 404), ("/services/Agreement/k", 405)]
)
def test_a_wrong_address_points_to_the_wsdl(server, path, status):
    response = requests.get(server + path, timeout=30)
    assert response.status_code == status
    assert WSDL in response.text


def test_a_taken_port_is_a_plain_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InvalidSite, match=f"port {port}"):
            serve(sqlite_url(tmp_path), host="127.0.0.1", port=port, workers=1)


@pytest.mark.parametrize("url", ["qm.example", "http://", "http://qm.example:x", "http://a/?wsdl"])
def test_a_bad_public_url_is_a_plain_error(tmp_path, url):
    with pytest.raises(InvalidSite, match="public URL"):
        serve(sqlite_url(tmp_path), host="127.0.0.1", port=0, workers=1, public_url=url)


@pytest.mark.usefixtures("site")
def test_gunicorn_books_refuses_and_caps_the_body(tmp_path):
    with running_server(tmp_path / "site") as running:
        alice = Tenant(running.url)
        assert alice.send(offer()).address.startswith(f"{running.url}/services/Agreement/")
        assert alice.send(offer(interval(constant(5)))).code == "NoCapacity"
        too_large = b" " * 20_000_000
        assert alice.post(too_large).status == alice.post(iter([too_large])).status == 413
