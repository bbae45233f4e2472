"""Signing in through a real OpenID Connect provider."""

import json
import logging
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
import requests
from authlib.integrations.flask_client import FlaskOAuth2App
from joserfc import jws, jwt
from joserfc.jwk import OctKey, RSAKey
from joserfc.util import urlsafe_b64encode
from playwright.sync_api import expect

from quartermaster.console import oidc_provider
from quartermaster.formats.site_file.site import read_site
from quartermaster.model.errors import InvalidSite
from quartermaster.server.application import create_application
from quartermaster.server.http.slots import Slots
from quartermaster.services.accounts.management import audit_log, list_accounts
from quartermaster.services.agreements.queries import history, read_any_agreement
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from tests.support import POOLS
from tests.support.oidc import CLIENT_ID, CLIENT_SECRET, running_provider
from tests.support.soap import Tenant, constant, interval, offer
from tests.support.threads import serving

STACKS = Path(__file__).parents[2] / "interop" / "stacks"
SITE_FILE = """
[pools]
[oidc]
issuer = "{issuer}"
client_id = "quartermaster"
client_secret_file = "oidc.secret"
label = "Campus ID"
scopes = "profile email groups"
projects.genomics = {{ members = "/labs/genomics" }}
projects.physics = {{ members = "/labs/physics" }}
"""


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with running_provider(tmp_path_factory.mktemp("provider")) as provider:
        provider.enrol("u1", "carol", "/labs/genomics", email="c@example.org", email_verified=True)
        provider.enrol("u2", "alice", "/labs/physics", email="a@example.org", email_verified=False)
        yield provider


@pytest.fixture
def configure(site, clock, tmp_path):
    def configure(issuer):
        (tmp_path / "oidc.secret").write_text(f"{CLIENT_SECRET}\n")
        (tmp_path / "site.toml").write_text(SITE_FILE.format(issuer=issuer))
        apply_pools(site, POOLS, clock.now, settings=read_site(tmp_path / "site.toml")[1])

    return configure


@pytest.fixture
def server(server, provider, configure):
    provider.register(server)
    configure(provider.issuer)
    return server


@pytest.fixture
def http():
    with requests.Session() as session:
        yield session


def answer_for(http, url, subject="u1"):
    """Sign in at the provider, and return the address to which it sends the browser back."""
    form = http.get(f"{url}/console/oidc/start?next=/console/agreements")
    resume = http.post(form.url, {"id": subject}, allow_redirects=False)
    return http.get(resume.headers["Location"], allow_redirects=False).headers["Location"]


def changed(url, **changes):
    parts = urlsplit(url)
    return parts._replace(query=urlencode(dict(parse_qsl(parts.query)) | changes)).geturl()


def assert_refused(site, response, words):
    assert (response.status_code, words in response.text) == (403, True), response.text
    assert [each.name for each in list_accounts(site)] == ["alice", "bob"]


@pytest.mark.parametrize("stack", ["zeep", "suds"])
def test_a_new_person_signs_in_makes_a_token_and_books_for_their_project(
    browser, server, site, clock, stack
):
    problems = []
    with closing(browser.new_context(base_url=server)) as context:
        page = context.new_page()
        page.on("console", lambda said: said.type == "error" and problems.append(said.text))
        page.goto("/")
        page.get_by_role("link", name="Sign in with Campus ID").click()
        page.get_by_label("University ID").fill("u1")
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_role("banner").get_by_label("Project")).to_have_value("genomics")
        page.get_by_role("link", name="Account").click()
        page.get_by_role("link", name="Tokens").click()
        page.get_by_label("Name", exact=True).fill("laptop")
        page.get_by_role("button", name="Make a token").click()
        shown = page.locator("#token")
        token = shown.evaluate("element => element.value ?? element.textContent").strip()
    assert problems == []

    wsdl = f"{server}/services/AgreementFactory?wsdl"
    command = [sys.executable, STACKS / stack / "client.py", wsdl, "carol", token]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, "ok book" in done.stdout) == (0, True), done.stderr
    booked = [read_any_agreement(site, line.key, clock.now) for line in history(site, clock.now)]
    assert [each.tenant for each in booked] == ["genomics", "genomics"]
    assert {each.actor for each in audit_log(site, 100, subject=booked[0].key)} == {"carol"}


def test_only_a_verified_address_is_used_for_notices(server, site):
    for subject in ("u1", "u2"):
        with requests.Session() as http:
            assert http.get(answer_for(http, server, subject)).url == f"{server}/console/agreements"
    with site.reading() as records:
        addresses = [records.contacts.get(name).address for name in ("carol", "alice-2", "alice")]
    assert addresses == ["c@example.org", None, None]


def signed(claims, key, algorithm="RS256"):
    return jwt.encode({"alg": algorithm, "kid": "1"}, claims, key)


def unsigned(claims):
    parts = (json.dumps(each).encode() for each in ({"alg": "none", "kid": "1"}, claims))
    return b"".join(urlsafe_b64encode(part) + b"." for part in parts).decode()


def test_an_id_token_that_is_wrong_in_any_way_is_refused(
    server, site, provider, monkeypatch, caplog
):
    key, fetch = provider.key, FlaskOAuth2App.fetch_access_token
    other_key, shared_key = RSAKey.generate_key(2048), OctKey.import_key(CLIENT_SECRET)

    def sign_in_with(rewrite):
        def fetch_and_rewrite(*arguments, **options):
            token = fetch(*arguments, **options)
            claims = json.loads(jws.extract_compact(token["id_token"].encode()).payload)
            return {**token, "id_token": rewrite(claims)}

        monkeypatch.setattr(FlaskOAuth2App, "fetch_access_token", fetch_and_rewrite)
        caplog.clear()
        with requests.Session() as http:
            return http.get(answer_for(http, server))

    for reason, rewrite in [
        ("'iss'", lambda claims: signed(claims | {"iss": f"{provider.issuer}/other"}, key)),
        ("'aud'", lambda claims: signed(claims | {"aud": "another-client"}, key)),
        ("'azp'", lambda claims: signed(claims | {"aud": [CLIENT_ID, "b"], "azp": "b"}, key)),
        ("'nonce'", lambda claims: signed(claims | {"nonce": "another"}, key)),
        ("'nonce'", lambda claims: signed({k: v for k, v in claims.items() if k != "nonce"}, key)),
        ("expired", lambda claims: signed(claims | {"exp": int(time.time()) - 600}, key)),
        ("sub does not match", lambda claims: signed(claims | {"sub": "u2"}, key)),
        ("bad_signature", lambda claims: signed(claims, other_key)),
        ("algorithm", lambda claims: signed(claims, shared_key, "HS256")),
        ("algorithm", unsigned),
    ]:
        assert_refused(site, sign_in_with(rewrite), "could not be accepted")
        assert reason in caplog.text
    assert "Sign out" in sign_in_with(lambda claims: signed(claims, key)).text


def test_an_answer_counts_once_and_only_in_time_in_the_browser_that_asked(
    server, site, http, clock
):
    answer = answer_for(http, server)
    state = dict(parse_qsl(urlsplit(answer).query))["state"]
    for wrong in ("", "é", f"x{state}"):
        assert_refused(site, http.get(changed(answer, state=wrong)), "out of date")
    assert_refused(site, http.get(changed(answer, iss="http://localhost/x")), "another sign-in")
    assert_refused(site, http.get(changed(answer, code="wrong")), "could not be accepted")
    assert_refused(site, requests.get(answer), "another browser")
    with requests.Session() as other:
        own = dict(parse_qsl(urlsplit(answer_for(other, server, "u2")).query))
        assert_refused(site, other.get(answer), "another browser")
        # PKCE: another browser's code is of no use with one's own state.
        assert_refused(site, http.get(changed(answer, code=own["code"])), "could not be accepted")
    clock.advance(timedelta(minutes=31))
    assert_refused(site, http.get(answer), "out of date")
    clock.advance(timedelta(minutes=-31))
    before = http.cookies.get_dict("127.0.0.1")
    assert "Sign out" in http.get(answer).text
    assert http.cookies.get_dict("127.0.0.1") != before
    assert http.get(answer).status_code == 403


def test_a_form_is_kept_over_a_sign_in_at_the_provider(browser, server, clock):
    with closing(browser.new_context(base_url=server)) as context:
        page = context.new_page()
        page.goto("/console/tokens")
        page.get_by_role("link", name="Sign in with Campus ID").click()
        page.get_by_label("University ID").fill("u1")
        page.get_by_role("button", name="Continue").click()
        page.locator("#name").fill("laptop")
        clock.advance(timedelta(hours=13))
        page.keyboard.press("Enter")
        page.get_by_text("Sign in to get your form back").wait_for()
        page.get_by_role("link", name="Sign in with Campus ID").click()
        page.locator("#kept").wait_for()
        assert page.input_value("#name") == "laptop"


def test_cancelling_at_the_provider_says_so(server, site, http):
    assert_refused(site, http.get(answer_for(http, server, subject="")), "cancelled")


def test_another_server_behind_the_same_proxy_finishes_the_sign_in(
    server, site, site_url, provider, clock, http
):
    public = "https://localhost/booking"
    provider.register(public)
    with (
        Site.open(site_url) as twin,
        serving(create_application(site, clock=clock, public_url=public)) as first,
        serving(create_application(twin, clock=clock, public_url=public)) as second,
    ):
        begun = requests.get(f"{first}/console/oidc/start", allow_redirects=False)
        form = http.get(begun.headers["Location"])
        resume = http.post(form.url, {"id": "u1"}, allow_redirects=False).headers["Location"]
        answer = http.get(resume, allow_redirects=False).headers["Location"]
        assert answer.startswith(f"{public}/console/oidc/callback?")
        cookies = begun.cookies.get_dict()
        ended = requests.get(answer.replace(public, second), cookies=cookies, allow_redirects=False)
        assert (ended.status_code, ended.headers["Location"]) == (303, "/booking/")
        cookies = ended.cookies.get_dict()
        assert "carol" in requests.get(first, cookies=cookies).text


def test_a_silent_or_dead_provider_gives_a_page_and_blocks_nothing_else(
    site, clock, configure, monkeypatch
):
    more_than_the_slots = 10
    monkeypatch.setattr(oidc_provider, "CALL_SECONDS", 60)
    with (
        serving(Slots(create_application(site, clock=clock))) as url,
        ThreadPoolExecutor(more_than_the_slots) as threads,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        start = f"{url}/console/oidc/start"
        silent.settimeout(30)
        configure(f"http://127.0.0.1:{silent.getsockname()[1]}")
        waiting = [threads.submit(requests.get, start) for _ in range(more_than_the_slots)]
        with ExitStack() as calls:
            for _ in waiting:
                calls.enter_context(silent.accept()[0])
            assert Tenant(url).send(offer(interval(constant(1)))).status == 200
            assert not any(each.done() for each in waiting)
        answers = [each.result() for each in waiting]
        monkeypatch.setattr(oidc_provider, "CALL_SECONDS", 0.05)
        answers.append(requests.get(start))
    for answer in answers:
        assert (answer.status_code, "provider is not answering" in answer.text) == (503, True)


def test_a_provider_that_states_another_issuer_is_not_used(server, configure, provider, caplog):
    configure(provider.issuer + "/")
    assert requests.get(f"{server}/console/oidc/start").status_code == 503
    assert "does not fit oidc.issuer" in caplog.text


def test_the_client_secret_is_in_neither_the_database_nor_the_log(server, http, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    answer = answer_for(http, server)
    (tmp_path / "oidc.secret").write_text(f"{CLIENT_SECRET} of last year")
    assert http.get(answer).status_code == 403
    assert "invalid_client" in caplog.text
    (tmp_path / "oidc.secret").write_text(CLIENT_SECRET)
    assert "Sign out" in http.get(answer).text
    stored = b"".join(file.read_bytes() for file in (tmp_path / "site").iterdir())
    assert b"oidc.secret" in stored
    assert CLIENT_SECRET.encode() not in stored
    assert CLIENT_SECRET not in caplog.text


def test_a_site_without_a_provider_offers_none_and_does_not_load_authlib(site, clock):
    with serving(create_application(site, clock=clock)) as url:
        assert "Sign in with" not in requests.get(url).text
        assert requests.get(f"{url}/console/oidc/start").status_code == 404
    code = "import sys, quartermaster.server.application; print('authlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("https", "http", "Only loopback may use http"),
        (".org", ".org/.well-known/openid-configuration", "without /.well-known"),
        ("client_secret_file", "client_secret", "in a file of its own"),
        ("projects.physics", 'projects."a b"', "oidc.projects: The project name"),
    ],
)
def test_a_mistake_in_the_site_file_is_named(tmp_path, old, new, message):
    text = SITE_FILE.format(issuer="https://login.example.org").replace(old, new)
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(InvalidSite, match=message):
        read_site(tmp_path / "site.toml")
