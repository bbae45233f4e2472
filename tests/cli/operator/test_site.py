from pathlib import Path

import pytest
from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.client import Client
from quartermaster.model.settings import Settings
from quartermaster.services.capacity.pools import read_settings
from tests.support import PASSWORD
from tests.support.processes import running_server

SITE = '[pools.compute]\ncapacity = 10\nunits = "nodes"\n'


def write(text):
    Path("site.toml").write_bytes(text.encode())


@pytest.fixture
def applied(run):
    write(SITE)
    run("apply site.toml --data site")


def test_apply_shows_what_it_adds_changes_and_removes(run):
    write(SITE + '[pools.old]\ncapacity = 1\nunits = "GiB"')
    assert "+ pool compute: capacity 10" in run("apply site.toml --data site")
    write(SITE.replace("10", "12"))
    shown = run("apply site.toml --data site")
    assert "~ pool compute: capacity 10 -> 12\n" in shown
    assert "- pool old" in shown
    assert run("apply site.toml --data site") == "Nothing to change.\n"


def test_apply_shows_prices_idle_release_and_notices_by_their_keys(run, applied):
    write(SITE + 'release_idle = { after = "1h" }\nprice = 0.12\n[market]\ncurrency = "EUR"')
    assert run("apply site.toml --data site --dry-run").splitlines()[:2] == [
        "~ pool compute: price none -> 0.12, release_idle.after none -> PT1H, "
        "release_idle.notice none -> PT30M",
        "~ market: currency none -> 'EUR'",
    ]
    write(SITE + '[notices]\nurl = "https://site.example"')
    assert "~ notices: url none -> 'https://site.example" in run("apply site.toml --data site")


@pytest.mark.parametrize(
    ("rule", "noted"),
    [
        ('[[quotas]]\ntenant = "alise"\npool = "compute"\npeak = 1', True),
        ("[tenants.alise]\nrate_limit = 5", True),
        ('[tenants.alise]\nmember_of = "lab"', True),
        ('[market]\ncurrency = "EUR"\n[bank.tenants.alise]\namount = 5\nevery = "7d"', True),
        (
            '[tenants.alice]\nmember_of = "lab/web"\n'
            '[[quotas]]\ntenant = "lab"\npool = "compute"\npeak = 1',
            False,
        ),
    ],
)
def test_apply_notes_a_rule_that_binds_nobody(run, applied, rule, noted):
    run("user add alice --password-stdin --data site", stdin=PASSWORD)
    write(SITE + rule)
    words = ["apply", "site.toml", "--data", "site"]
    result = CliRunner().invoke(application(words), words)
    assert result.exit_code == 0, result.output
    note = 'there is no tenant "alise" yet. Did you mean "alice"?'
    assert (note in result.stderr) if noted else not result.stderr


def test_a_windows_file_gives_the_pool_with_the_models_defaults(run):
    write("\ufeff" + SITE.replace("\n", "\r\n"))
    run("apply site.toml --data site")
    [pool] = run("pools --data site --json")
    assert (pool["capacity"], pool["assurance"], pool["correlation"]) == (10, 0.99, 0.5)


@pytest.mark.parametrize("place", ["--data site", "--data .", "--database sqlite:///site.db"])
def test_a_dry_run_and_a_look_create_nothing(run, place):
    write(SITE)
    assert "+ pool compute" in run(f"apply site.toml --dry-run {place}")
    assert "no site" in run(f"list {place}", status=2)
    assert list(Path().iterdir()) == [Path("site.toml")]


def test_a_folder_may_have_any_name(run):
    write(SITE)
    run("apply site.toml --data 'größe 100%20 #1?'")
    assert "compute" in run("pools --data 'größe 100%20 #1?'")


def test_a_dry_run_changes_nothing(run, applied):
    write(SITE.replace("10", "12"))
    [change] = run("apply site.toml --dry-run --data site --json")["changes"]
    assert (change["before"]["capacity"], change["after"]["capacity"]) == (10, 12)
    assert run("pools --data site --json")[0]["capacity"] == 10


def test_a_misspelt_key_is_named_and_nothing_is_applied(run, applied):
    """Field case 7."""
    write(SITE.replace("10", "12") + '[pools.gpu]\ncapacty = 4\nunits = "cards"')
    message = run("apply site.toml --data site", status=2)
    assert "pools.gpu: Unknown key 'capacty'. Did you mean \"capacity\"?" in message
    assert [(p["name"], p["capacity"]) for p in run("pools --data site --json")] == [
        ("compute", 10)
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "pools is missing"),
        (SITE.replace("pools", "pool"), 'Did you mean "pools"'),
        (SITE.replace("10", "true"), "pools.compute.capacity must be a number"),
        (SITE.replace("10", "2,048"), "line 2"),
        (SITE.replace("10", "nan"), "capacity must be a number from 0"),
        (SITE + "assurance = 99", "write 99% as 0.99"),
    ],
)
def test_a_bad_site_file_is_refused_by_its_cause(run, text, cause):
    write(text)
    assert cause in run("apply site.toml --data site", status=2)
    assert not Path("site").exists()


def test_an_unreadable_file_or_folder_is_named(run):
    assert "site.toml cannot be read" in run("apply site.toml --data site", status=2)
    Path("site.toml").write_text(SITE, encoding="utf-16")
    assert "Save it as UTF-8" in run("apply site.toml --data site", status=2)
    write(SITE)
    assert "site.toml" in run("apply site.toml --data site.toml", status=2)


def test_a_flag_wins_over_the_environment_and_two_places_are_refused(run, applied, monkeypatch):
    assert "QUARTERMASTER_DATA" in run("user list", status=2)
    monkeypatch.setenv("QUARTERMASTER_DATABASE", "sqlite:///other.db")
    assert run("user list --data site --json") == []
    assert "only one" in run("user list --data site --database sqlite:///other.db", status=2)


def test_a_user_needs_a_password(run, applied):
    assert "--password-stdin" in run("user add carol --data site", status=2)
    assert "password" in run("user add carol --data site --password-stdin", stdin="\n", status=2)
    assert run("user list --data site --json") == []


def test_the_operator_sets_up_a_site_and_sees_its_history(run, applied):
    for user in ("carol", "dave"):
        run(f"user add {user} --data site --password-stdin", stdin=f"{PASSWORD}\r\n")
    run("user passwd dave --data site --password-stdin", stdin="größer als zuvor €\n")
    assert [user["name"] for user in run("user list --data site --json")] == ["carol", "dave"]
    with running_server(Path("site").resolve()) as server:
        for user, password in (("carol", PASSWORD), ("dave", "größer als zuvor €")):
            with Client(server.url, user, password) as client:
                booking = client.reserve("compute", 1, end="never", agreement_id="job")
                booking.destroy()
    history = run("list --data site --json")
    assert {(row["tenant"], row["state"]) for row in history} == {
        ("carol", "Destroyed"),
        ("dave", "Destroyed"),
    }
    assert booking.key in run("show job --data site", status=2)
    assert run(f"show {booking.key} --data site --json")["tenant"] == "dave"


FULL = f"""{SITE}kind = "server"
approval = true
attributes = {{ zone = "east", generation = 4, flash = true }}
dimensions.memory = {{ capacity = 512, units = "GiB" }}
constraints = {{ max_length = "7 days", min_notice = "1h 30 min" }}
[negotiation]
hold_time = "10m"
[negotiation.tenants.carol]
holds = 5
[callbacks]
allow = ["https://hooks.example/decisions"]
"""


def test_apply_shows_and_keeps_every_field_and_setting(run, applied):
    write(FULL)
    settings = run("apply site.toml --data site --dry-run --json")["settings"]["after"]
    carol = settings["allowances"]["carol"]
    assert (carol["holds"], carol["hold_time"]) == (5, "PT10M")
    shown = run("apply site.toml --data site")
    for change in (
        "attributes.flash none -> 'true'",
        "attributes.generation none -> '4'",
        "dimensions.memory.capacity none -> 512",
        "constraints.max_length none -> P7D",
        "constraints.min_notice none -> PT1H30M",
        "~ negotiation: hold_time PT5M -> PT10M",
        "~ negotiation of carol: holds 50 -> 5",
        "+ callback https://hooks.example/decisions",
    ):
        assert change in shown
    assert run("apply site.toml --data site") == "Nothing to change.\n"
    assert "512 GiB of memory" in run("pools --data site")
    write(SITE)
    assert "- callback https://hooks.example/decisions" in run("apply site.toml --data site")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("max_length", "max_lenght", 'Did you mean "max_length"'),
        ("capacity = 512", "capacty = 512", "pools.compute.dimensions.memory: Unknown key"),
        ("holds", "hold", "negotiation.tenants.carol: Unknown key 'hold'. Did you mean \"holds\""),
        ("allow", "allowed", 'Did you mean "allow"'),
        ('"7 days"', "7", "constraints.max_length: The value '7' is not a length"),
        ('"7 days"', '"1 month"', "not a length"),
        ("holds = 5", "holds = 0", "negotiation.tenants.carol: The negotiation limit holds"),
        ("https://", "", "callback URL"),
        ('"east"', '["east"]', "attributes.zone must be text"),
    ],
)
def test_a_fault_at_any_depth_is_named_and_nothing_is_applied(run, applied, old, new, cause):
    write(FULL.replace(old, new))
    assert cause in run("apply site.toml --data site", status=2)
    write(SITE)
    assert run("apply site.toml --data site") == "Nothing to change.\n"


def test_settings_are_not_applied_when_the_pools_are_refused(run, site, server):
    with Client(server, "alice", PASSWORD) as client:
        client.reserve("storage", 1, end="never")
    write(FULL)
    assert "live agreements" in run("apply site.toml --data site", status=2)
    assert read_settings(site) == Settings()
