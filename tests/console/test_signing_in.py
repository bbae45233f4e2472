from datetime import timedelta

import pytest
import requests

from quartermaster.model.accounts import Account
from quartermaster.model.settings import Settings
from quartermaster.server.application import create_application
from quartermaster.services.accounts import management, sessions
from tests.support import PASSWORD
from tests.support.settings import apply_settings
from tests.support.threads import serving


def is_signed_in(visitor):
    return "Sign out" in visitor.get("/console/agreements").text_content()


def test_a_wrong_password_keeps_the_name_and_marks_the_field(visitor):
    page = visitor().post("/console/sign-in", 422, user='"><b>alice', password="wrong")
    assert page.get_element_by_id("user").value == '"><b>alice'
    password = page.get_element_by_id("password")
    assert (password.value, password.get("aria-invalid")) == ("", "true")


@pytest.mark.parametrize(
    ("back", "path"),
    [("/console/calendar", "/console/calendar"), ("//elsewhere.invalid/", "/"), ("http://x", "/")],
)
def test_signing_in_leads_back_only_to_our_own_pages(visitor, server, back, path):
    page = visitor().post("/console/sign-in", user="alice", password=PASSWORD, next=back)
    assert page.base_url == server + path


def test_a_form_from_elsewhere_is_refused(visitor, server):
    alice, other = visitor("alice"), visitor("bob").get("/").xpath("//input[@name='csrf']/@value")
    for fields in ({}, {"csrf": other[0]}, {"csrf": "é"}):
        assert alice.session.post(f"{server}/console/sign-out", fields).status_code == 403
    assert is_signed_in(alice)
    login = {"user": "alice", "password": PASSWORD}
    assert requests.post(f"{server}/console/sign-in", login).status_code == 403


def test_a_cookie_from_before_signing_in_or_after_signing_out_is_worthless(visitor):
    alice, thief = visitor(), visitor()
    alice.get("/")
    thief.session.cookies.update(alice.session.cookies)
    alice.post("/console/sign-in", user="alice", password=PASSWORD)
    assert not is_signed_in(thief)
    thief.session.cookies.update(alice.session.cookies)
    assert is_signed_in(thief)
    alice.post("/console/sign-out")
    assert not is_signed_in(thief)


@pytest.mark.parametrize(
    "ending",
    [
        lambda site, clock: clock.advance(timedelta(hours=12)),
        lambda site, clock: management.set_disabled(site, "alice", True),
        lambda site, clock: management.set_password(site, "alice", "another long password"),
        lambda site, clock: apply_settings(site, Settings(require_signatures=True)),
    ],
    ids=["time", "disabled", "new password", "signatures required"],
)
def test_a_session_ends(visitor, site, clock, ending):
    alice = visitor("alice")
    assert is_signed_in(alice)
    ending(site, clock)
    assert not is_signed_in(alice)


def test_sessions_and_feeds_stay_ended_when_an_account_is_enabled_again(visitor, site, clock):
    alice, bob = visitor("alice"), visitor("bob")
    feed = sessions.issue(site, Account("alice"), "feed", clock.now)
    management.set_disabled(site, "alice", True)
    for name in ("alice", "bob"):
        management.set_disabled(site, name, False)
    assert (is_signed_in(alice), is_signed_in(bob)) == (False, True)
    assert sessions.holder(site, feed, "feed", clock.now) is None


def test_behind_https_the_cookie_is_secure_and_links_keep_the_prefix(site, clock):
    with serving(create_application(site, clock=clock, public_url="https://dc.example/qm")) as url:
        response = requests.get(url)
    cookie = response.headers["Set-Cookie"]
    assert cookie.startswith("__Host-session-")
    assert {"Secure", "HttpOnly", "SameSite=Lax"} <= set(cookie.split("; "))
    assert 'action="/qm/console/sign-in"' in response.text
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_times_are_in_the_browsers_zone(browse):
    assert "Asia/Tokyo" in browse("alice", timezone_id="Asia/Tokyo").inner_text("footer")
