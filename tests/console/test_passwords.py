import pytest
from playwright.sync_api import expect

from quartermaster.model.accounts import Account
from quartermaster.services.accounts.management import audit_log, set_password
from quartermaster.services.accounts.projects import add_project, join
from quartermaster.services.accounts.tokens import create_token, tokens_of
from tests.support import PASSWORD
from tests.support.console import mistakes, words
from tests.support.parts import DAY

NEW, PATH = "a new pass phrase", "/console/password"


def change(visitor, status, old=PASSWORD, new=NEW, again=None):
    typed = {"current-password": old, "new-password": new, "repeated-password": again or new}
    return visitor.post(PATH, status, **typed)


@pytest.mark.parametrize("revoke", [False, True])
def test_a_change_ends_the_other_sessions_and_may_revoke_tokens(
    site, clock, visitor, browse, revoke
):
    create_token(site, Account("alice"), "ci", clock.now)
    other, page = visitor("alice"), browse("alice")
    page.goto(PATH)
    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_label("New password", exact=True).fill(NEW)
    page.get_by_label("New password again").fill(NEW)
    page.get_by_label("Also revoke my token").set_checked(revoke)
    page.get_by_role("button", name="Change the password").dblclick()
    expect(page.get_by_text("Your password is changed")).to_be_visible()
    assert "/console/sign-in" in other.get(PATH).base_url
    other.post("/console/sign-in", 422, user="alice", password=PASSWORD)
    other.post("/console/sign-in", user="alice", password=NEW)
    assert len(tokens_of(site, "alice")) == (0 if revoke else 1)
    assert [e.action for e in audit_log(site, 99, actor="alice")].count("user.password") == 1


def test_a_second_click_whose_session_the_first_ended_is_told_what_to_do(visitor):
    alice = visitor("alice")
    fields = dict(alice.get(PATH).xpath("//main//form")[0].fields)
    fields |= {"current-password": PASSWORD, "new-password": NEW, "repeated-password": NEW}
    # The browser drops the first answer, and with it the new session.
    cookies = alice.session.cookies.copy()
    alice.session.post(alice.base + PATH, fields)
    alice.session.cookies = cookies
    late = alice.session.post(alice.base + PATH, fields).text
    for text in (late, words(alice.get(f"{PATH}?done=changed"))):
        assert "sign in with the new one" in text
        assert "nothing was done" not in text
    alice.post("/console/sign-in", user="alice", password=NEW)


def test_the_session_goes_on_acting_for_the_same_account(site, clock, visitor):
    add_project(site, "lab", clock.now)
    join(site, "lab", "alice", None, clock.now)
    alice = visitor("alice")
    alice.post("/console/project", project="alice")
    assert change(alice, 200).xpath("//header//option[@selected]/@value") == ["alice"]


def test_mistakes_change_nothing_and_guesses_are_paced_with_sign_ins(visitor):
    alice = visitor("alice")
    assert "differs" in mistakes(change(alice, 422, again="another phrase"))[0]
    assert "8 characters" in mistakes(change(alice, 422, new="short"))[0]
    for nth in range(10):
        page = change(alice, 422, old=f"guess {nth}")
        assert mistakes(page) == ["That is not your current password."]
    assert not any(page.xpath("//input[@type='password']/@value"))
    assert "Too many" in mistakes(change(alice, 422))[0]
    signing_in = visitor().post("/console/sign-in", 422, user="alice", password=PASSWORD)
    assert "Too many" in words(signing_in)


def test_a_password_that_was_replaced_is_not_enough(site, clock, visitor):
    set_password(site, "alice", "the second one", clock.now + DAY)
    alice = visitor("alice")
    assert "not your current" in mistakes(change(alice, 422))[0]
    change(alice, 200, old="the second one")


def test_an_account_of_the_identity_provider_has_no_form(site, visitor):
    with site.writing() as records:
        records.oidc_subjects.add("https://idp.example.org", "1", "alice")
        records.commit()
    alice = visitor("alice")
    page = change(alice, 422)
    assert "through your organisation" in words(page)
    assert page.xpath("//input[@type='password']") == []
    visitor("alice")
