from pathlib import Path

import pytest

SITE = """
[pools.compute]
capacity = 8
units = "nodes"

[notices]
url = "https://capacity.example.org"
timezone = "Europe/Berlin"
mail = {host = "smtp.invalid", sender = "qm@example.org", user = "qm", password_file = "smtp"}
channels.lab = {url_file = "lab-url", tenants = ["alice"]}
channels.ops = {url_file = "ops-url"}
"""


@pytest.fixture
def apply(run, site_url):
    def apply(text, **options):
        Path("site.toml").write_text(text)
        return run(f"apply site.toml --database {site_url}", **options)

    return apply


def test_people_and_the_operator_set_where_notices_go(run, alice, apply, site_url):
    apply(SITE)
    assert "Channel:     none (offered: lab)\nTime zone:   Europe/Berlin" in run("notices")
    run("notices --email ada@example.org --channel lab --timezone Asia/Tokyo --off all --on turn")
    run(f"user notices alice --channel none --on ending,starting --database {site_url}")
    found = run("notices --json")
    assert (found["email"], found["channel"]) == ("ada@example.org", None)
    assert found["timezone"] == "Asia/Tokyo"
    assert found["off"] == ["allowance", "approvals", "at-risk", "decided", "degraded", "unused"]
    found = run("notices --email none --on all --off ending --json")
    assert (found["email"], found["off"]) == (None, ["ending"])
    assert "Pick from lab." in run("notices --channel ops", status=2)
    assert "Europe/Berlin" in run("notices --timezone berlin", status=2)
    assert "no kind of notice" in run("notices --off spam", status=2)


def test_the_site_file_takes_no_secret_and_sends_none_in_clear(apply):
    refusal = apply(SITE.replace("lab-url", "json://s3cret@chat.invalid"), status=2)
    assert "Put it in a file" in refusal
    assert "s3cret" not in refusal
    assert "in clear" in apply(
        SITE.replace('user = "qm"', 'user = "qm", security = "none"'), status=2
    )
