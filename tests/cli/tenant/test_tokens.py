from quartermaster.services.accounts import projects


def test_a_pipeline_books_for_a_project_with_a_token_alone(run, alice, site, clock, monkeypatch):
    projects.add_project(site, "lab", clock.now)
    projects.join(site, "lab", "alice", None, clock.now)
    made = run("token create ci --project lab --expires 2d --json")
    assert (made["project"], made["expires_at"]) == ("lab", "2027-01-03T00:00:00Z")
    with monkeypatch.context() as pipeline:
        pipeline.delenv("QUARTERMASTER_USER")
        pipeline.delenv("QUARTERMASTER_PASSWORD")
        pipeline.setenv("QUARTERMASTER_TOKEN", made["token"])
        run("reserve --pool compute --quantity 1 --duration 1h --id nightly")
        assert "outlasts" in run("token create longer --expires 3d", status=1)
        assert 'for the user "alice"' in run("list --user bob", status=3)
    assert "nightly" in run("list --project lab")
    assert made["token"] not in run("token list") + str(run("token list --json"))
    monkeypatch.setenv("QUARTERMASTER_TOKEN", made["token"])
    run("token revoke ci")
    assert "revoked" in run("list", status=3)
    assert "You have no tokens" in run("token list --user alice")


def test_the_output_is_the_token_alone(run, alice, monkeypatch):
    monkeypatch.setenv("QUARTERMASTER_TOKEN", run("token create watch --read-only"))
    assert "read-only" in run("token list")
    assert "read-only" in run("reserve --pool compute --quantity 1 --duration 1h", status=1)
