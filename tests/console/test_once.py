"""How a form counts once. test_every_form.py tries each form in a browser."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import requests

from quartermaster.model.errors import Unavailable
from quartermaster.server.application import create_application
from quartermaster.services import sent_forms
from quartermaster.services.accounts import tokens
from quartermaster.services.site import Site
from tests.support.parts import ALICE
from tests.support.threads import serving

TOKENS = "/console/tokens"


def envelope(visitor):
    fields = visitor.get(TOKENS).xpath("//main//form[.//*[@id='name']]//input[@type='hidden']")
    return {field.name: field.value for field in fields}


def test_copies_at_two_servers_at_once_have_one_effect(any_site, site_url, clock, server, visitor):
    alice, together = visitor("alice"), Barrier(6)
    fields = envelope(alice) | {"name": "ci"}

    def send(url):
        together.wait()
        sender = {"headers": {"Host": server.removeprefix("http://")}, "allow_redirects": False}
        return requests.post(
            url + TOKENS, fields, cookies=alice.session.cookies.get_dict(), **sender
        )

    with (
        Site.open(site_url) as twin,
        serving(create_application(twin, clock=clock)) as second,
        ThreadPoolExecutor(6) as threads,
    ):
        answers = list(threads.map(send, [server, second] * 3))
    copies = [each for each in answers if "repeated" in each.headers.get("Set-Cookie", "")]
    assert len(copies) == 5
    assert len({each.headers["Location"] for each in answers}) == 1
    assert [each.name for each in tokens.list_tokens(any_site, ALICE)] == ["ci"]


def test_a_refused_form_is_judged_anew_and_a_changed_one_is_another(site, clock, visitor):
    alice = visitor("alice")
    fields = envelope(alice)
    tokens.create_token(site, ALICE, "ci", clock.now)
    alice.post(TOKENS, 422, **fields, name="ci")
    tokens.revoke_token(site, ALICE, "ci", clock.now)
    for name in ("ci", "laptop"):
        secret = alice.post(TOKENS, **fields, name=name).get_element_by_id("token").text
        again = alice.post(TOKENS, **fields, name=name).text_content()
        assert ("It counted once" in again, secret in again) == (True, False)
        assert f'"{name}" is made' in again
        assert "revoke this token and make another" in again
    assert "It counted once" not in alice.get(TOKENS).text_content()
    # Another person's form is their own, whatever its id.
    visitor("bob").post(TOKENS, form_id=fields["form_id"], name="ci").get_element_by_id("token")


def test_a_form_whose_server_died_is_not_run_again(site, clock, monkeypatch):
    monkeypatch.setattr(sent_forms, "_WAIT_SECONDS", 0)
    assert sent_forms.claim(site, "form", clock.now) is None
    with pytest.raises(Unavailable, match="Look whether it took effect"):
        sent_forms.claim(site, "form", clock.now)


def test_back_to_a_refused_form_shows_the_form(site, clock, browse):
    tokens.create_token(site, ALICE, "ci", clock.now)
    page = browse("alice")
    page.goto(TOKENS)
    for name, answer in (("ci", "[role=alert]"), ("laptop", "#token")):
        page.get_by_label("Name").fill(name)
        page.get_by_role("button", name="Make a token").click()
        page.locator(answer).wait_for()
        page.wait_for_load_state()
    assert page.go_back().request.method == "GET"
    page.get_by_role("button", name="Make a token").wait_for()
    assert len(tokens.list_tokens(site, ALICE)) == 2
