import shutil
from dataclasses import dataclass
from functools import partial

import pytest
import requests
from flask import request_started
from lxml import html
from playwright.sync_api import expect, sync_playwright

from quartermaster.model.accounts import Role
from quartermaster.services.accounts.management import set_role
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD, busy_site
from tests.support.axe import faults_of, install_axe


@dataclass
class Visitor:
    """Plain HTTP, for what needs no browser."""

    base: str
    session: requests.Session

    def get(self, path, status=200):
        return self._page(self.session.get(self.base + path), status)

    def post(self, path, status=200, **fields):
        csrf = self.get("/").xpath("//input[@name='csrf']/@value")[0]
        return self._page(self.session.post(self.base + path, {"csrf": csrf, **fields}), status)

    def _page(self, response, status):
        assert response.status_code == status, response.text
        return html.fromstring(response.text, base_url=response.url)


@pytest.fixture
def visitor(server):
    sessions = []

    def visitor(user=None):
        sessions.append(requests.Session())
        visitor = Visitor(server, sessions[-1])
        if user:
            visitor.post("/console/sign-in", user=user, password=PASSWORD)
        return visitor

    yield visitor
    for session in sessions:
        session.close()


@pytest.fixture
def operator(site, visitor):
    """Bob, made an operator."""
    set_role(site, "bob", Role.OPERATOR)
    return visitor("bob")


@pytest.fixture(scope="session")
def _busy_site(_first_site, tmp_path_factory):
    folder = shutil.copytree(_first_site, tmp_path_factory.mktemp("busy") / "site")
    with Site.open(sqlite_url(folder)) as site:
        return folder, busy_site.fill(site)


@pytest.fixture
def site_url(request, site_url, tmp_path):
    if "busy" not in request.fixturenames:
        return site_url
    folder, _ = request.getfixturevalue("_busy_site")
    return sqlite_url(shutil.copytree(folder, tmp_path / "busy"))


@pytest.fixture
def busy(_busy_site, clock):
    """Makes `site` a copy of the busy site, on SQLite. Gives the keys of what it holds."""
    clock.now = busy_site.NOW
    return _busy_site[1]


@pytest.fixture
def routes(server, visitor):
    """The console's map of addresses."""
    seen = []
    with request_started.connected_to(lambda app: seen.append(app.url_map)):
        visitor().get("/")
    return seen[0]


@pytest.fixture(scope="session")
def faults(tmp_path_factory):
    """Lists what is wrong with a browser's page: `assert faults(page) == []`."""
    return partial(faults_of, install_axe(tmp_path_factory.mktemp("axe")))


# Not the session: no other event loop can run in this thread while Playwright's does.
@pytest.fixture(scope="package")
def browser():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed: chromium is not on PATH")
    # As patient as its other waits, since the machine may be busy.
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def browse(browser, server):
    """A signed-in page. The test fails on any script error or breach of the content policy."""
    contexts, problems = [], []

    def note(message):
        if message.type == "error" and "status of 4" not in message.text:
            problems.append(message.text)

    def browse(user, **options):
        contexts.append(browser.new_context(base_url=server, **options))
        page = contexts[-1].new_page()
        page.on("console", note)
        page.on("pageerror", problems.append)
        page.goto("/")
        page.get_by_label("User name").fill(user)
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Sign out").wait_for()
        page.wait_for_load_state()
        return page

    yield browse
    for context in contexts:
        context.close()
    assert problems == []
