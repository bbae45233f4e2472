from tests.support import PASSWORD


def test_a_manager_runs_a_project_that_the_operator_added(run, alice, site_url, monkeypatch):
    operator = f"--database {site_url}"
    run(f"project add lab {operator}")
    assert "--convert" in run(f"project add bob {operator}", status=2)
    assert "by default" in run(f"project join lab alice --role Manager {operator}")
    assert run("project join lab bob --json")["role"] == "member"
    run("reserve --pool compute --quantity 1 --start 2040-01-01T00:00Z --duration 1h")
    assert len(run("list --project lab --json")) == 1
    assert "alice for lab" in run(f"audit {operator}")
    monkeypatch.setenv("QUARTERMASTER_PROJECT", "alice")
    assert run("list --json") == []
    run("project leave lab bob")
    assert [each["user"] for each in run("project list --json")[0]["members"]] == ["alice"]


def test_a_user_for_projects_only_cannot_book_on_their_own_account(run, alice, site_url):
    operator = f"--database {site_url}"
    run(f"user add carol --projects-only --password-stdin {operator}", stdin=PASSWORD)
    run(f"project add lab {operator}")
    run(f"project join lab carol {operator}")
    reserve = "reserve --pool compute --quantity 1 --duration 1h --user carol"
    assert "only for a project" in run(f"{reserve} --project carol", status=1)
    assert run(f"{reserve} --json")["tenant"] == "lab"
