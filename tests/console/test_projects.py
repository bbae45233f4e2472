import pytest
import requests

from quartermaster.model.accounts import ProjectRole
from quartermaster.services.accounts.projects import add_project, join, leave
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
