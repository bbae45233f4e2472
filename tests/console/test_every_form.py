"""Each form counts once in a browser: with a double click, a reload, and Back."""

import sqlite3
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from threading import Event
from urllib.parse import urlsplit

import pytest
from flask import request, request_started
from sqlalchemy import make_url

from quartermaster.services.accounts.management import audit_log
from tests.support import PASSWORD
from tests.support.processes import eventually

BOOK = "/console/book?when=once&from=2027-03-02T09:00&until=2027-03-02T17:00&quantity="
OPERATE = "/console/operate"
NEW_PASSWORD = "another long password"


@dataclass
class Case:
    endpoint: str
    user: str
    # None is where the case before it has led.
    page: str | None
    button: str
    typed: dict = field(default_factory=dict)


# Each person's run in order, on one site.
CASES = [
    Case("booking.new", "alice", f"{BOOK}2", "#book"),
    Case("booking.new", "alice", f"{BOOK}28", "#negotiate"),
    Case("booking.new", "alice", None, "[name=take]"),
    Case("booking.new", "alice", f"{BOOK}29", "#negotiate"),
    Case("booking.new", "alice", None, "[name=decline]"),
    Case(
        "changes.change",
        "alice",
        "/console/agreements/{workshop}/change?quantity=2&review=1",
        "button:text('Confirm')",
    ),
    Case("changes.cancel", "alice", "/console/agreements/{workshop}/cancel", "button.bad"),
    Case("calendars.replace_feed", "alice", "/console/calendar/feed?replace=1", "button"),
    Case("tokens.create", "alice", "/console/tokens", "button:text('Make')", {"#name": "ci"}),
    Case("tokens.revoke", "alice", "/console/tokens/revoke?name=ci", "button.bad"),
    Case("notices.settings", "alice", "/console/notices", "button", {"#email": "a@example.org"}),
    Case("operating.approve", "olga", f"{OPERATE}/approvals", "[action*='{tuning}'] button.good"),
    Case(
        "operating.reject",
        "olga",
        f"{OPERATE}/approvals",
        "[action*='{training}'] button.bad",
        {"#reason-{training}": "Not this month"},
    ),
    Case(
        "operating.plan",
        "olga",
        f"{OPERATE}/maintenance/preview?pool=compute&amount=16"
        "&start=2027-04-10T09:00&end=2027-04-10T17:00",
        "button:text('Confirm')",
    ),
    Case("operating.cancel", "olga", f"{OPERATE}/maintenance/{{window}}/cancel", "button.bad"),
    Case("projects.add", "olga", "/console/projects", "button:text('Add')", {"#name": "optics"}),
    Case(
        "projects.add_member",
        "carol",
        "/console/projects/climate",
        "button:text('Add')",
        {"#user": "alice"},
    ),
    Case(
        "projects.change_role",
        "carol",
        "/console/projects/climate",
        "form:has([value=bob]) button",
        {"form:has([value=bob]) select": "viewer"},
    ),
    Case("projects.leave", "carol", "/console/projects/climate/leave?member=bob", "button.bad"),
    Case(
        "projects.choose_default",
        "carol",
        "/console/projects",
        "button:text('Save')",
        {"#default": "carol"},
    ),
    Case(
        "passwords.change",
        "carol",
        "/console/password",
        "button",
        {
            "#current-password": PASSWORD,
            "#new-password": NEW_PASSWORD,
            "#repeated-password": NEW_PASSWORD,
        },
    ),
]
# These set the session to what they name, however often. They have a test of their own.
OF_THE_SESSION = {"signing_in.sign_in", "signing_in.sign_out", "signing_in.choose_project"}
# Reads a file, and stores nothing.
UPLOAD = "booking.read_usage"


def test_the_table_has_every_form(routes):
    served = {rule.endpoint for rule in routes.iter_rules() if "POST" in rule.methods}
    assert served == {case.endpoint for case in CASES} | OF_THE_SESSION | {UPLOAD}


def stored(site_url):
    with closing(sqlite3.connect(make_url(site_url).database)) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            (table, row)
            for (table,) in names
            if table != "replies"
            for row in database.execute(f"SELECT * FROM {table}")
        }


@contextmanager
def holding_posts():
    """Keep each POST waiting until the block ends. Yield their endpoints."""
    posts, released = [], Event()

    def hold(_):
        if request.method == "POST":
            posts.append(request.endpoint)
            released.wait(30)

    with request_started.connected_to(hold):
        try:
            yield posts
        finally:
            released.set()


def double_click(page, button, copies):
    """Click twice before any answer. Return the endpoints that were called."""
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    with page.expect_event("load"), holding_posts() as posts:
        for count in (1, copies):
            page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            eventually(lambda: len(posts) >= count)  # noqa: B023
    return posts


def place(page):
    """The page's address, less the id that it has without JavaScript."""
    assert page.locator("main :is(.notice.bad, .mistake):visible").all_inner_texts() == []
    assert page.get_by_role("link", name="Back to the pools").count() == 0, page.inner_text("main")
    address = urlsplit(page.url)
    return address.path, [
        each for each in address.query.split("&") if each and "form_id" not in each
    ]


def filled_in(page, case, keys):
    """Return the case's button, or None if the page no longer has it."""
    button = page.locator("main").locator(case.button.format(**keys)).first
    if not button.count():
        return None
    for selector, value in case.typed.items():
        control = page.locator(selector.format(**keys))
        (control.select_option if control.locator("option").count() else control.fill)(value)
    return button


@pytest.mark.parametrize("scripts", [True, False], ids=["javascript", "no javascript"])
@pytest.mark.parametrize("user", sorted({case.user for case in CASES}))
def test_each_form_counts_once(busy, site, site_url, browse, user, scripts):
    page = browse(user, java_script_enabled=scripts)
    for case in (each for each in CASES if each.user == user):
        # A failure's output then names the case.
        print(case)
        if case.page:
            page.goto(case.page.format(**busy))
        before, events = stored(site_url), len(audit_log(site, 1000))
        # The script holds back a second click. Without it, both reach the server.
        posts = double_click(page, filled_in(page, case, busy), 1 if scripts else 2)
        assert set(posts) == {case.endpoint}
        if case.endpoint == "passwords.change" and not scripts:
            # Either copy may win, and the browser drops the first one's answer and new session.
            assert place(page)[0] in ("/console/password", "/console/sign-in")
            assert [each.action for each in audit_log(site, 1000)[events:]].count(
                "user.password"
            ) == 1
            continue
        outcome, after = place(page), stored(site_url)
        logged = Counter((e.action, e.subject) for e in audit_log(site, 1000)[events:])
        assert (after != before, set(logged.values()) <= {1}) == (True, True), logged
        page.reload()
        assert place(page) == outcome
        page.go_back()
        # What is over and done with may no longer offer its form.
        if button := filled_in(page, case, busy):
            with page.expect_event("load"):
                button.click()
            assert (place(page), page.locator("#repeat").count()) == (outcome, 1)
        else:
            assert page.get_by_role("link", name="Back to the pools").count() == 0
        assert stored(site_url) == after


@pytest.mark.parametrize("scripts", [True, False], ids=["javascript", "no javascript"])
def test_a_fresh_or_changed_form_books_again(busy, site, browse, scripts):
    page, booked = browse("alice", java_script_enabled=scripts), []

    def book():
        with page.expect_event("load"):
            page.click("#book")
        booked.append(place(page))

    for _ in range(2):
        page.goto(f"{BOOK}1")
        book()
    page.go_back()
    page.reload()
    book()
    page.go_back()
    page.fill("#quantity", "3")
    if not scripts:
        page.keyboard.press("Enter")
    page.locator("[type=hidden][name=quantity][value='3']").wait_for(state="attached")
    book()
    assert [booked.index(each) for each in booked] == [0, 1, 1, 3]


def test_the_sessions_own_forms_can_be_repeated(busy, browse):
    page = browse("carol", java_script_enabled=False)
    page.get_by_label("Project").select_option("carol")
    double_click(page, page.get_by_role("button", name="Switch"), 2)
    page.go_back()
    assert (place(page), page.input_value(".who select")) == (("/", []), "carol")
    double_click(page, page.get_by_role("button", name="Sign out"), 2)
    page.go_back()
    page.get_by_label("User name").fill("carol")
    page.get_by_label("Password").fill(PASSWORD)
    double_click(page, page.get_by_role("button", name="Sign in"), 2)
    page.reload()
    assert (place(page), page.inner_text(".who span")) == (("/", []), "carol")
