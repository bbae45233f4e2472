from quartermaster.model.accounts import ProjectRole
from quartermaster.services.accounts import projects
from tests.support.console import marked, rows, words
from tests.support.soap import Tenant, get


def test_even_a_viewer_makes_lists_and_revokes_tokens(visitor, site, server, clock):
    projects.add_project(site, "lab", clock.now)
    projects.join(site, "lab", "alice", ProjectRole.VIEWER, clock.now)
    alice = visitor("alice")
    assert [*marked(alice.post("/console/tokens", 422, name="ci", expires="x"))] == ["expires"]
    page = alice.post("/console/tokens", name="ci", access="read", project="lab")
    token = page.get_element_by_id("token").text
    program = Tenant(server, ("alice", token))
    assert program.send(get("wsag:Template")).status == 200
    page = alice.get("/console/tokens")
    assert [row[:3] for row in rows(page)] == [["ci", "Read-only", "lab"]]
    assert token not in words(page)
    assert "Revoke the token ci?" in words(alice.get("/console/tokens/revoke?name=ci"))
    assert program.send(get("wsag:Template")).status == 200
    assert rows(alice.post("/console/tokens/revoke", name="ci")) == []
    assert program.send(get("wsag:Template")).status == 401


def test_a_token_opens_no_session(visitor):
    token = visitor("alice").post("/console/tokens", name="ci").get_element_by_id("token").text
    stranger = visitor()
    stranger.post("/console/sign-in", 422, user="alice", password=token)
    stranger.session.headers["Authorization"] = f"Bearer {token}"
    assert "/console/sign-in" in stranger.get("/console/tokens").base_url
