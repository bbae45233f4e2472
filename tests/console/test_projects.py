import pytest
import requests
from playwright.sync_api import expect

from quartermaster.model.accounts import ProjectRole
from quartermaster.services.accounts.projects import add_project, join, leave, projects_of
from tests.support.console import marked, rows, words
from tests.support.soap import constant, interval, offer


@pytest.fixture
def page(site, clock, alice):
    """The page of an agreement of the project that alice and bob are members of."""
    add_project(site, "lab", clock.now)
    for user in ("alice", "bob"):
        join(site, "lab", user, None, clock.now)
    key = alice.send(offer(interval(constant(1)))).address.rpartition("/")[2]
    return f"/console/agreements/{key}"


def chosen(bob):
    return bob.get("/").xpath("//select[@name='project']/option[@selected]/@value")


def test_a_form_is_refused_once_another_project_is_chosen(page, visitor):
    bob = visitor("bob")
    csrf = bob.get("/console/book").xpath("//input[@name='csrf']/@value")[0]
    assert chosen(bob) == ["lab"]
    bob.post("/console/project", 403, project="alice")
    bob.post("/console/project", project="bob")
    assert chosen(bob) == ["bob"]
    assert bob.session.post(f"{bob.base}/console/book", {"csrf": csrf}).status_code == 409
    bob.get(page)


def test_a_viewer_cannot_cancel(page, visitor, site, clock):
    join(site, "lab", "bob", ProjectRole.VIEWER, clock.now)
    assert "You are a viewer" in visitor("bob").post(f"{page}/cancel", 403).text_content()


def test_leaving_closes_pages_and_the_feed(page, visitor, site, clock):
    bob = visitor("bob")
    bob.post("/console/project", project="lab")
    (feed,) = bob.post("/console/calendar/feed").xpath("//*[@id='address']/text()")
    assert requests.get(feed, timeout=60).status_code == 200
    leave(site, "lab", "bob", clock.now)
    bob.get(page, 404)
    bob.post("/console/book", 403)
    assert requests.get(feed, timeout=60).status_code == 404


def test_a_manager_runs_a_project_from_its_page(busy, browse, site):
    def roles():
        return [each.role for each in projects_of(site, "alice")]

    page = browse("carol")
    page.get_by_role("link", name="Projects").click()
    page.get_by_role("link", name="climate").click()
    expect(page.get_by_role("link", name="Nightly forecast")).to_have_count(2)
    page.get_by_label("New member's user name").fill("alice")
    page.keyboard.press("Enter")
    page.get_by_label("Role of alice", exact=True).select_option("Viewer")
    assert roles() == ["member"]
    page.get_by_role("button", name="Change the role of alice").click()
    expect(page.get_by_text("The role is changed")).to_be_visible()
    page.get_by_role("link", name="Remove alice").click()
    assert roles() == ["viewer"]
    page.get_by_role("button", name="Remove the member").click()
    expect(page.get_by_text("The member is removed")).to_be_visible()
    assert roles() == []
    page.go_back()
    expect(page.get_by_role("heading", name="Members")).to_be_visible()
    page.get_by_role("link", name="Leave").click()
    page.get_by_role("button", name="Leave the project").click()
    expect(page.get_by_role("alert")).to_contain_text("the only manager")


def test_an_operator_adds_a_project_and_an_outsider_sees_none(busy, visitor):
    olga, alice = visitor("olga"), visitor("alice")
    assert marked(olga.post("/console/projects", 422, name="a b")) == {"name": "a b"}
    assert "no members yet" in words(olga.post("/console/projects", name="optics"))
    for user in ("nobody", "bob"):
        page = olga.post("/console/projects/climate/members", 422, user=user, role="viewer")
        assert marked(page) == {"user": user}
    assert [row[0] for row in rows(olga.get("/console/projects"))] == ["climate", "optics"]
    assert "Payment Nightly forecast" in words(olga.get("/console/projects/climate"))
    assert rows(alice.get("/console/projects")) == []
    assert alice.get("/console/projects/climate/leave?member=alice").base_url.endswith("/projects")
    real, other = (words(alice.get(f"/console/projects/{n}", 404)) for n in ("climate", "other"))
    assert real.replace("climate", "other") == other


def test_a_member_chooses_their_default(page, visitor):
    assert chosen(visitor("bob")) == ["lab"]
    for name in ("bob", "lab"):
        visitor("bob").post("/console/default-project", project=name)
        assert chosen(visitor("bob")) == [name]
