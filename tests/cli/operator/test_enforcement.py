"""The enforcement table of the site file, and the enforcement command."""

from datetime import timedelta

import pytest

from quartermaster.formats.site_file.site import read_site
from quartermaster.model.delivery.enforcement import KubernetesSetup, SlurmSetup, WebhookSetup
from tests.support.enforcing import enforced
from tests.support.parts import once

WEBHOOK = 'kind = "webhook"\nurl = "https://hooks.example/qm"\nsecret_file = "hook.secret"\n'


def site_file(folder, table, units="cores"):
    path = folder / "site.toml"
    path.write_text(f'[pools.a]\ncapacity = 8\nunits = "{units}"\n[pools.a.enforcement]\n{table}')
    return path


def setup_of(folder, table):
    return read_site(site_file(folder, table))[1].enforcement["a"]


def test_paths_are_relative_to_the_site_file(tmp_path):
    (folder := tmp_path / "etc").mkdir()
    extra = 'clean_up_time = "PT10M"\nclean_up_command = ["./wipe", "a/b", ""]'
    assert setup_of(folder, WEBHOOK + extra) == WebhookSetup(
        url="https://hooks.example/qm",
        secret_file=str(folder / "hook.secret"),
        clean_up_time=timedelta(minutes=10),
        clean_up_command=(str(folder / "wipe"), "a/b", ""),
    )


def test_each_kind_has_its_own_keys_and_defaults(tmp_path):
    slurm = 'kind = "slurm"\nlead_time = "PT0S"\nidentities = { alice = "al" }'
    assert setup_of(tmp_path, slurm) == SlurmSetup(
        lead_time=timedelta(0), identities={"alice": "al"}
    )
    kubernetes = 'kind = "kubernetes"\nserver = "https://k8s.example"\ntoken_file = "/run/token"'
    assert setup_of(tmp_path, kubernetes) == KubernetesSetup(
        server="https://k8s.example", token_file="/run/token"
    )


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("", "pools.a.enforcement.kind is missing"),
        ('kind = "Slurm"', 'Did you mean "slurm"'),
        ('kind = "webhook"', "pools.a.enforcement: webhook needs url"),
        (WEBHOOK + 'partition = "x"', "webhook has no partition"),
        (WEBHOOK + 'cleanup_time = "PT1M"', 'Did you mean "clean_up_time"'),
        (WEBHOOK + 'secret = "hunter2"', "name it in secret_file"),
        (WEBHOOK + 'clean_up_command = "wipe --all"', "clean_up_command must be a list"),
        (WEBHOOK + 'clean_up_command = [""]', "clean_up_command has text that is empty"),
        (WEBHOOK + 'clean_up_time = "P99D"', "to 30 days"),
        (WEBHOOK + 'clean_up_limit = "PT0S"', "clean_up_limit must be from 1"),
        (WEBHOOK + 'identities = { alice = "" }', "identities has text that is empty"),
        (WEBHOOK.replace("https://", "https://me:hunter2@"), "no user or password"),
        (WEBHOOK.replace("https://", ""), "url is not valid"),
        (WEBHOOK.replace("https://hooks.example", "ftp://hooks.example:21"), "url is not valid"),
    ],
)
def test_a_wrong_table_names_the_key_and_the_cure(run, tmp_path, table, words):
    message = run(f"apply {site_file(tmp_path, table)} --data d", status=2)
    assert words in message
    assert "hunter2" not in message


def test_a_pool_that_its_back_end_cannot_enforce_is_refused_before_a_site_is_made(run, tmp_path):
    file = site_file(tmp_path, 'kind = "slurm"', units="GiB")
    assert 'Slurm cannot reserve "GiB"' in run(f"apply {file} --data d", status=2)
    assert not (tmp_path / "d").exists()


def test_an_applied_table_shows_as_a_pool_that_waits_for_a_server(run, tmp_path):
    run(f"apply {site_file(tmp_path, WEBHOOK)} --data d")
    (pool,) = run("enforcement --data d --json")
    assert (pool["pool"], pool["kind"], pool["checked_at"]) == ("a", "webhook", None)
    assert "quartermaster serve" in pool["problem"]


def test_the_operator_sees_a_quarantine_and_ends_it(run, site, site_url, tmp_path):
    command = f"enforcement --database {site_url}"
    with enforced(site, tmp_path) as enforcer:
        enforcer.book(once(6, name="[red]x"))
        enforcer.run(9)
        name = enforcer.machines.only()["name"]
        enforcer.machines.broken["clean_up"] = "500 Oops"
        enforcer.run(17)
    (allotment,) = run(f"{command} --json")[0]["allotments"]
    assert (allotment["name"], allotment["state"], allotment["held"]) == (name, "quarantined", 6)
    assert all(words in run(command) for words in (name, "[red]x", "switch-7 said no"))
    assert "is in quarantine" in run(f"{command} --return-to-use qm-0", status=2)
    (pool,) = run(f"{command} --return-to-use {name} --json")
    assert (pool["quarantined"], pool["allotments"]) == (0, [])
