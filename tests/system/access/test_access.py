"""Every SOAP operation, command and page, tried by each kind of caller."""

import os
import shlex
from urllib.parse import parse_qsl, urlsplit

import pytest
from lxml import etree
from typer.main import get_command
from typer.testing import CliRunner
from werkzeug.test import Client

from quartermaster.cli import application
from quartermaster.wire.documents import WSDL
from tests.support import PASSWORD
from tests.support.soap import NS, Tenant, envelope
from tests.system.access.project_site import PROJECT, project_site
from tests.system.access.table import (
    COMMANDS,
    FOR_WSAG4J,
    NO,
    OPEN_PAGES,
    OPERATIONS,
    OWN,
    PAGES,
    SIGN_IN,
    UNKNOWN,
    YES,
    in_a_browser,
)

DONE = "done"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with project_site(tmp_path_factory.mktemp("site")) as world:
        yield world


def check(world, rule, request, attempt):
    """Run `attempt` as each caller, from the same state. It returns the outcome and the answer."""
    found, answers = {}, {}
    secrets = [each for each in world.secrets if each not in request]
    for name, caller in world.callers.items():
        outcome, answers[name] = attempt(name, caller)
        changed = world.undo()
        shown = [each for each in secrets if each in answers[name]]
        found[name] = judge(rule, rule.outcomes[name], outcome, shown, changed)
    wrong = [name for name in found if found[name] != rule.outcomes[name]]
    assert not wrong, "\n".join(
        f"{name}: {found[name]}, not {rule.outcomes[name]}: {answers[name][-300:]!r}"
        for name in wrong
    )


def judge(rule, expected, outcome, shown, changed):
    """Name the outcome as the table does, or else say what is wrong with it."""
    if outcome != DONE:
        return (
            f"{outcome}, but shows {shown} and changes {changed}" if shown or changed else outcome
        )
    if rule.writes not in (None, bool(changed)):
        return f"done, and changes {changed or 'nothing'}"
    touched = [row for row in changed if PROJECT in repr(row)]
    if expected == OWN:
        # The former member's own account still names the project as its default.
        touched = [
            (table, row) for table, row in touched if (table, row[0]) != ("accounts", "lena")
        ]
        return f"done, but shows {shown} and changes {touched}" if shown or touched else OWN
    if rule.shows and not (shown or touched):
        return "done, but shows nothing of the project"
    return YES


@pytest.mark.parametrize("operation", OPERATIONS | FOR_WSAG4J)
def test_an_operation(world, operation):
    port, name, *given = operation.split(maxsplit=2)
    if given:
        body, address = given[0].format(**world.keys), f"{world.url}/services/{port}"
    else:
        body, address = world.samples[port, name]
    outcomes = {"NotAuthenticated": SIGN_IN, "NotAllowed": NO, "ResourceUnknown": UNKNOWN}

    def attempt(_, caller):
        reply = Client(world.application).post(
            urlsplit(address).path,
            base_url=world.url,
            query_string={"project": caller.project} if caller.project else None,
            data=envelope(body),
            content_type="text/xml",
            auth=caller.auth,
        )
        code = etree.fromstring(reply.data).findtext(".//bf:ErrorCode", namespaces=NS)
        return DONE if reply.status_code == 200 else outcomes.get(code, code), reply.text

    check(world, (OPERATIONS | FOR_WSAG4J)[operation], body + address, attempt)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command(world, command, tmp_path, monkeypatch):
    line = command.format(**world.keys, url=world.url, files=world.folder)
    outcomes = {0: DONE, 1: NO, 2: UNKNOWN, 3: SIGN_IN}

    def attempt(name, caller):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        env = {name: None for name in os.environ if name.startswith("QUARTERMASTER_")}
        env |= {"QUARTERMASTER_URL": world.url, "QUARTERMASTER_PROJECT": caller.project}
        if caller.token:
            env["QUARTERMASTER_TOKEN"] = caller.token
        else:
            env |= {"QUARTERMASTER_USER": caller.user or "x", "QUARTERMASTER_PASSWORD": PASSWORD}
        words = shlex.split(line)
        result = CliRunner().invoke(application(words), words, env=env, catch_exceptions=False)
        saved = "".join(file.read_text() for file in (tmp_path / name).iterdir())
        return outcomes.get(result.exit_code, result.exit_code), result.output + saved

    check(world, COMMANDS[command], line, attempt)


@pytest.mark.parametrize("page", PAGES)
def test_a_page(world, page):
    method, path, *form = page.format(**world.keys).split()

    def attempt(name, caller):
        cookies, csrf = world.browsers[name]
        headers = {"Cookie": cookies}
        if caller.token:
            headers["Authorization"] = f"Bearer {caller.token}"
        reply = Client(world.application, use_cookies=False).open(
            path,
            method=method,
            headers=headers,
            data=dict(parse_qsl("".join(form)), csrf=csrf) if method == "POST" else None,
        )
        if "/sign-in" in (reply.location or "") or 'name="password"' in reply.text:
            return SIGN_IN, reply.text
        outcomes = {200: DONE, 303: DONE, 403: NO, 404: UNKNOWN}
        return outcomes.get(reply.status_code, reply.status), reply.text

    check(world, in_a_browser(PAGES[page]), page.format(**world.keys), attempt)


@pytest.mark.parametrize("page", OPEN_PAGES)
def test_a_page_that_needs_no_session_shows_nothing_of_the_project(world, page):
    method, path = page.split()
    for name, (cookies, csrf) in world.browsers.items():
        reply = Client(world.application, use_cookies=False).open(
            path, method=method, headers={"Cookie": cookies}, data={"csrf": csrf}, buffered=True
        )
        shown = [each for each in world.secrets if each in reply.text]
        assert (name, reply.status_code, shown) == (name, OPEN_PAGES[page], [])
        assert not any(PROJECT in repr(row) for row in world.undo())


def test_members_who_send_the_same_message_id_each_get_their_own_answer(world):
    body, _ = world.samples["AgreementFactory", "CreateAgreement"]

    def send(name):
        sender = Tenant(world.url, world.callers[name].auth)
        return sender.send(body, header="<wsa:MessageID>urn:example:1</wsa:MessageID>")

    first, again, other = (send(name).address for name in ("manager", "manager", "member"))
    refusals = [send(name).code for name in ("viewer", "read-only token", "revoked token")]
    world.undo()
    assert first == again != other
    assert refusals == ["NotAllowed", "NotAllowed", "NotAuthenticated"]


def test_the_table_has_every_operation():
    served = {
        f"{port.get('name')} {operation.get('name')}"
        for port in etree.parse(WSDL).iterfind("{*}portType")
        for operation in port.iterfind("{*}operation")
        # The tenant serves this port, and the site calls it.
        if port.get("name") != "AgreementAcceptance"
    }
    assert served == {" ".join(each.split()[:2]) for each in OPERATIONS}


def test_the_table_has_every_command_that_signs_in():
    def signing_in(command, name=""):
        for word, each in getattr(command, "commands", {}).items():
            yield from signing_in(each, f"{name}{word} ")
        if any("--url" in each.opts for each in command.params):
            yield name

    names = list(signing_in(get_command(application())))
    assert "reserve " in names
    assert [n for n in names if not any(f"{line} ".startswith(n) for line in COMMANDS)] == []


def test_the_table_has_every_page(world):
    routes = world.console.url_map
    served = {
        (route.endpoint, method)
        for route in routes.iter_rules()
        for method in route.methods - {"HEAD", "OPTIONS"}
    }
    tried = {
        (routes.bind("").match(urlsplit(path).path, method)[0], method)
        for method, path, *_ in map(str.split, (*PAGES, *OPEN_PAGES))
    }
    assert served == tried
