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


def test_projects_only_and_the_default_can_be_changed_later(run, alice, site_url):
    operator, reserve = (
        f"--database {site_url}",
        "reserve --pool compute --quantity 1 --duration 1h",
    )
    run(f"user projects-only alice {operator}")
    assert "projects only" in run(f"user list {operator}")
    assert "only for a project" in run(reserve, status=1)
    run(f"project add lab {operator}")
    run(f"project join lab alice {operator}")
    run(f"user projects-only alice --off {operator}")
    assert run(f"{reserve} --json")["tenant"] == "lab"
    run("project join alice alice --default")
    assert run(f"{reserve} --json")["tenant"] == "alice"
    run(f"project join alice bob {operator}")
    assert "has members" in run(f"user projects-only alice {operator}", status=2)
    assert "is a project" in run(f"user projects-only lab {operator}", status=2)


def test_the_operator_revokes_tokens_and_the_account_stays(run, alice, site_url, monkeypatch):
    tokens = f"user tokens alice --database {site_url}"
    run("token create laptop")
    with monkeypatch.context() as patch:
        patch.setenv("QUARTERMASTER_TOKEN", secret := run("token create ci --json")["token"])
        patch.delenv("QUARTERMASTER_PASSWORD")
        run("token create child")
        assert {each["name"] for each in run(f"{tokens} --json")} == {"laptop", "ci", "child"}
        assert secret not in run(tokens)
        assert "no token 'cj'" in run(f"{tokens} --revoke ci --revoke cj", status=2)
        assert run(f"{tokens} --revoke ci --json")["revoked"] == ["child", "ci"]
        run("list", status=3)
    assert run(f"{tokens} --revoke-all --json")["revoked"] == ["laptop"]
    assert run("token list --json") == []
