"""A site without peers serves everything without loading the broker."""

import json
import subprocess
import sys

import requests
from lxml import html

from tests.support import PASSWORD
from tests.support.negotiating import Negotiator, commit
from tests.support.soap import Tenant, constant, get, interval, offer, renew

# Serves until its input is closed, runs each background task once, and lists its modules.
SERVER = """
import json, sys, threading
from werkzeug.serving import make_server

import quartermaster.server.http.serve
from quartermaster.server.application import create_application, system_clock
from quartermaster.server.tasks.periodic import site_tasks
from quartermaster.services.site import Site

site = Site.open(sys.argv[1])
server = make_server("127.0.0.1", 0, create_application(site), threaded=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"http://127.0.0.1:{server.port}", flush=True)
sys.stdin.read()
for task in site_tasks(site):
    task.run(site, system_clock())
print(json.dumps(list(sys.modules)))
"""


def use_soap(url, shared):
    alice = Tenant(url)
    booked = alice.send(offer()).address
    negotiator = Negotiator(alice, shared)
    held, *_ = negotiator.ask(offer(interval(constant(2))))
    negotiated = alice.send(commit(held, negotiator.address)).address
    assert negotiator.free() == ["10", "2", "10"]
    assert alice.send(get("wsag:Template")).all("wsag:Template")
    for request in (get("wsag:ServiceTermState"), renew(None), "<rl:Destroy/>"):
        assert alice.send(request, negotiated).status == 200
    return booked.rpartition("/")[2]


def use_console(url, key):
    with requests.Session() as browser:
        csrf = html.fromstring(browser.get(url).text).xpath("//input[@name='csrf']/@value")[0]
        browser.post(
            f"{url}/console/sign-in", {"csrf": csrf, "user": "alice", "password": PASSWORD}
        )
        pages = ["pools/compute", "book", "calendar", "account", f"agreements/{key}"]
        for path in ["/", *(f"/console/{page}" for page in pages)]:
            assert "Sign out" in (page := browser.get(url + path)).text
            assert page.status_code == 200


def test_a_site_without_peers_imports_neither_the_broker_nor_zeep(site_url, shared):
    command, pipe = [sys.executable, "-c", SERVER, site_url], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:
        url = server.stdout.readline().strip()
        use_console(url, use_soap(url, shared))
        modules = set(json.loads(server.communicate(timeout=120)[0]))
    assert "quartermaster.services.site_service" in modules
    assert modules & {"quartermaster.broker", "zeep"} == set()
