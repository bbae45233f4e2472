"""Tabs that outlive their session, and sites that share a host."""

import zlib
from base64 import urlsafe_b64decode
from datetime import timedelta
from secrets import token_hex
from urllib.parse import urlsplit

import pytest
import requests
from playwright.sync_api import expect
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from quartermaster.server.application import create_application
from quartermaster.services.accounts import tokens
from quartermaster.services.accounts.management import add_account
from quartermaster.services.accounts.projects import add_project, join
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD
from tests.support.parts import ALICE, BOB
from tests.support.threads import serving

TOKENS = "/console/tokens"


def sign_in(page, user):
    page.get_by_label("User name").fill(user)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()


def send_token_form(page):
    with page.expect_event("load"):
        page.locator("#name").press("Enter")


@pytest.mark.parametrize("scripts", [True, False])
def test_forms_sent_after_the_session_ended_come_back_filled_in(browse, site, clock, scripts):
    add_project(site, "lab", clock.now)
    join(site, "lab", "alice", None, clock.now)
    first = browse("alice", java_script_enabled=scripts)
    first.get_by_label("Project").select_option("alice")
    with first.expect_event("load"):
        first.get_by_role("button", name="Switch").click()
    tabs = {"ci": first, "laptop": first.context.new_page()}
    for name, tab in tabs.items():
        tab.goto(TOKENS)
        tab.locator("#name").fill(name)
        tab.get_by_label("Access").select_option("read")
    clock.advance(timedelta(hours=13))
    for tab in tabs.values():
        send_token_form(tab)
        expect(tab.get_by_role("status")).to_contain_text("Sign in to get your form back")
    # The second tab's sign-in page is from before the first one's sign-in.
    for name, tab in tabs.items():
        sign_in(tab, "alice")
        expect(tab.locator("#kept")).to_contain_text("send it again")
        assert (tab.input_value("#name"), tab.input_value("#access")) == (name, "read")
        assert tab.input_value(".who select") == "alice"
    assert tokens.list_tokens(site, ALICE) == []
    for tab in tabs.values():
        send_token_form(tab)
    made = [(each.name, each.read_only) for each in tokens.list_tokens(site, ALICE)]
    assert made == [("ci", True), ("laptop", True)]
    assert not any(each["name"].startswith("kept") for each in first.context.cookies())


def test_an_older_tab_works_for_its_own_person_and_for_nobody_else(browse, site, clock):
    page = browse("alice")
    ci, laptop, kept = tabs = [page.context.new_page() for _ in range(3)]
    for tab, name in zip(tabs, ("ci", "laptop", "private"), strict=True):
        tab.goto(TOKENS)
        tab.locator("#name").fill(name)
    page.get_by_role("button", name="Sign out").click()
    sign_in(page, "alice")
    send_token_form(ci)
    clock.advance(timedelta(hours=13))
    send_token_form(kept)
    sign_in(kept, "bob")
    assert urlsplit(kept.url).path == "/"
    assert not any(each["name"].startswith("kept") for each in page.context.cookies())
    send_token_form(laptop)
    expect(laptop.locator("main")).to_contain_text("You are now signed in as bob")
    assert [each.name for each in tokens.list_tokens(site, ALICE)] == ["ci"]
    assert tokens.list_tokens(site, BOB) == []


def send_late(visitor, clock, **fields):
    alice = visitor("alice")
    hidden = alice.get(TOKENS).xpath("//main//form[.//*[@id='name']]//input[@type='hidden']")
    clock.advance(timedelta(hours=13))
    asked = alice.post(TOKENS, **{each.name: each.value for each in hidden} | fields)
    back = asked.xpath("//input[@name='next']/@value")[0]
    return alice, alice.post("/console/sign-in", user="alice", password=PASSWORD, next=back)


def test_a_password_is_never_kept(visitor, clock):
    alice, page = send_late(
        visitor, clock, name="ci", new_password="hunter2", chat_secret="hunter2"
    )
    (packed,) = (each.value for each in alice.session.cookies if each.name.startswith("kept"))
    kept = zlib.decompress(urlsafe_b64decode(packed))
    assert (b'"ci"' in kept, b"hunter2" in kept) == (True, False)
    assert page.get_element_by_id("name").value == "ci"


def test_a_form_that_is_too_large_to_keep_says_so(visitor, clock):
    _, page = send_late(visitor, clock, name=token_hex(8000))
    assert "too large to keep" in page.get_element_by_id("kept").text_content()


@pytest.mark.parametrize(
    "headers",
    [{"Sec-Fetch-Site": "same-site"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}],
)
def test_another_origin_can_neither_send_a_form_nor_have_one_kept(visitor, server, headers):
    fields = {"form_id": "1", "form_by": "alice", "form_page": TOKENS, "name": "ci"}
    for sender in (visitor("alice").session, requests):
        answer = sender.post(server + TOKENS, fields, headers=headers)
        assert (answer.status_code, answer.cookies.keys()) == (403, [])


def test_sites_on_one_host_keep_their_sessions_apart(browse, clock, tmp_path):
    page = browse("alice")
    with (
        Site.open(sqlite_url(tmp_path / "other")) as other,
        serving(host := DispatcherMiddleware(create_application(other, clock=clock))) as url,
    ):
        for user in ("alice", "bob"):
            add_account(other, user, PASSWORD)
        host.mounts["/test"] = create_application(other, clock=clock, public_url=f"{url}/test")
        places = {"": "alice", url: "bob", f"{url}/test": "alice"}
        for place, user in list(places.items())[1:]:
            page.goto(f"{place}/")
            sign_in(page, user)
        for place, user in places.items():
            page.goto(f"{place}/console")
            assert (page.inner_text(".who span"), page.inner_text("h1")) == (user, "Pools")
