"""Accounts, keys, receipts and the audit log."""

import getpass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from quartermaster.client import Client, verify_receipt
from quartermaster.model.certificates import fingerprint
from quartermaster.services.accounts.signing_keys import rotate_key
from tests.support import PASSWORD
from tests.support.key_files import save
from tests.support.signing import signer

BOOK = "reserve --pool compute --quantity 2 --start 2040-01-02T09:00Z --duration 8h"
SITE = '[pools.compute]\ncapacity = 10\nunits = "nodes"\n'
SIGNED = "--certificate carol.pem --key carol.key --trust site.pem"


@pytest.fixture
def clock(clock):
    """The commands read the real time."""
    clock.now = datetime.now(UTC)
    return clock


@pytest.fixture(autouse=True)
def _keys(site, tmp_path):
    rotate_key(site, datetime.now(UTC), signer("site"))
    for name in ("site", "carol"):
        save(tmp_path, name)


@pytest.fixture
def carol(run, server, monkeypatch):
    run("user add carol --certificate carol.pem --data site")
    monkeypatch.setenv("QUARTERMASTER_URL", server)
    for name, file in {"CERTIFICATE": "carol.pem", "KEY": "carol.key", "TRUST": "site.pem"}.items():
        monkeypatch.setenv(f"QUARTERMASTER_{name}", file)


def test_a_tenant_signs_and_keeps_each_version(run, carol):
    run(f"{BOOK} --id job")
    run("change job --quantity 3")
    first, second = run("receipt job --out deals").split()
    assert run(f"verify {first} --json")["subject"]["version"] == 1
    said = run(f"verify {second} --trust site.pem")
    for word in (
        "good",
        "carol",
        "job",
        "2040-01-02 17:00",
        fingerprint(signer("site").certificate),
    ):
        assert word in said


def test_a_later_receipt_replaces_no_earlier_one(run, alice):
    run(f"{BOOK} --id job")
    (before,) = run("receipt job --json")["files"]
    run("cancel job")
    (after,) = run("receipt job --data site --json")["files"]
    states = [run(f"verify {f} --data site --json")["subject"]["state"] for f in (before, after)]
    assert states == ["Observed", "Terminated"]
    assert "--out" in run("receipt job --out site.pem", status=2)


def test_verify_fails_without_trust_or_after_a_change(run, alice):
    run(f"{BOOK} --id job")
    file = Path(run("receipt job").strip())
    assert "--trust" in run(f"verify {file}", status=2)
    assert "not among" in run(f"verify {file} --trust carol.pem", status=5)
    assert "absent.xml cannot be read" in run("verify absent.xml --trust site.pem", status=2)
    assert "carol.pem: " in run("verify carol.pem --trust site.pem", status=2)
    file.write_bytes(file.read_bytes().replace(b"T17:00", b"T18:00"))
    assert run(f"verify {file} --trust site.pem --json", status=5)["error"] == "BadSignature"


def test_verify_shows_a_signed_offer(run, server):
    with Client(server, "alice", PASSWORD) as client, client.negotiate() as negotiation:
        (answer,) = negotiation.offer("compute", 7, end="never").proposals
        Path("offer.xml").write_bytes(*negotiation.receipts())
    said = run("verify offer.xml --trust site.pem")
    assert answer.id in said
    assert "compute" in said


def test_old_receipts_outlive_the_key(run, carol, tmp_path):
    run(f"{BOOK} --id job")
    old = run("receipt job").strip()
    save(tmp_path, "next")
    assert "--certificate" in run("key rotate --key next.key --data site", status=2)
    assert "belong" in run("key rotate --certificate next.pem --key site.key --data site", status=2)
    run("key rotate --certificate next.pem --key next.key --data site")
    made = run("key rotate --data site --json")["fingerprint"]
    assert "new key" in run("list", status=5)
    assert [each["fingerprint"] for each in run("key show --data site --json")] == [
        made,
        *(fingerprint(signer(name).certificate) for name in ("next", "site")),
    ]
    assert run("key show --data site").count("retired") == 2
    Path("site.pem").write_text(run("key show --pem --data site"))
    assert "good" in run(f"verify {old}")
    new = Path(run("receipt job").strip())
    assert verify_receipt(new.read_bytes(), "site.pem").signed_by == made


def test_a_flag_chooses_between_a_password_and_a_certificate(run, carol, monkeypatch):
    assert run(f"{BOOK} --user bob --password-stdin --json", stdin=PASSWORD)["tenant"] == "bob"
    monkeypatch.setenv("QUARTERMASTER_USER", "bob")
    assert "Unset one" in run("list", status=2)
    assert run(f"{BOOK} {SIGNED} --json")["tenant"] == "carol"
    assert "only one" in run(f"list {SIGNED} --user bob", status=2)


def test_a_certificate_counts_from_trust_until_revoke(run, server):
    line, digits = f"list --url {server} {SIGNED}", fingerprint(signer("carol").certificate)[:16]
    assert "register" in run(line, status=3)
    run("user trust bob carol.pem --data site")
    assert "No agreements" in run(line)
    assert digits in run("user list --data site")
    assert run("user list --data site --json")[1]["certificates"][0]["subject"] == "CN=carol"
    run(f"user revoke bob {digits} --data site")
    assert "register" in run(line, status=3)


def test_a_refused_certificate_adds_no_user(run, carol, tmp_path):
    save(tmp_path, "old", pair=signer("old", years=1))
    for file, cause in [("carol.pem", "carol"), ("old.pem", "expired"), ("old.key", "PEM")]:
        assert cause in run(f"user add dave --certificate {file} --data site", status=2)
    assert "dave" not in run("user list --data site")


def test_a_disabled_user_is_out_until_enabled(run, alice):
    run("user disable alice --data site")
    assert "disabled" in run("list", status=3)
    assert "disabled" in run("user list --data site")
    run("user enable alice --data site")
    assert "No agreements" in run("list")
    assert 'Did you mean "alice"' in run("user disable alise --data site", status=2)


def test_the_old_password_counts_for_as_long_as_asked(run, alice, clock):
    line = "user passwd alice --password-stdin --data site --keep-old"
    assert "--keep-old" in run(f"{line} soon", stdin="new", status=2)
    assert "until" in run(f"{line} 1h", stdin="new")
    run("list")
    clock.advance(timedelta(hours=2))
    run("list", status=3)
    run("list --password-stdin", stdin="new")


def test_roles_decide_who_books_for_others_and_who_sees_all(run, alice):
    assert "broker" in run(f"{BOOK} --on-behalf-of carol", status=1)
    run("user role alice broker --data site")
    assert "carol" in run(f"{BOOK} --on-behalf-of carol --id job")
    run("user add olga --role Operator --password-stdin --data site", stdin=PASSWORD)
    assert run("list --user olga --json")[0]["tenant"] == "alice"


def test_who_cancelled_is_found_by_the_agreements_id(run, alice):
    for name in ("job", "bob"):
        run(f"{BOOK} --id {name}")
        run(f"cancel {name}")
    events = run("audit --subject job --data site --json")
    assert [(e["actor"], e["action"]) for e in events] == [
        ("alice", "agreement.create"),
        ("alice", "agreement.terminate"),
    ]
    assert {e["subject"] for e in run("audit --subject bob --data site --json")} == {"bob"}
    assert run("audit --subject nothing --data site --json") == []


def test_the_audit_log_says_who_did_what_and_no_secret(run, alice, site):
    key = run(f"{BOOK} --id '[red]job[/]' --json")["key"]
    run("user passwd bob --password-stdin --data site", stdin="hunter two")
    (last,) = run("audit --limit 1 --data site --json")
    assert (last["actor"], last["action"]) == (f"local:{getpass.getuser()}", "user.password")
    for only in ("--actor alice", f"--subject {key}"):
        assert [e["action"] for e in run(f"audit {only} --data site --json")] == [
            "agreement.create"
        ]
    assert "No events" in run("audit --since 2040-01-01T00:00Z --data site")
    with site.writing() as records:
        records.audit.add("bob", "agreement.terminate", key, "a\x1b[2J\nb")
        records.commit()
    table = run("audit --data site")
    assert "[red]job[/]" in table
    assert r"a\x1b[2J\nb" in table
    assert "hunter" not in table


def test_the_site_file_requires_signatures_and_limits_rates(run, alice):
    security = "[security]\nrequire_signatures = true\nrate_limit = 50\n"
    Path("site.toml").write_text(f"{SITE}{security}[tenants.bob]\nrate_limit = 0.5\n")
    shown = run("apply site.toml --data site")
    assert "~ security: require_signatures false -> true" in shown
    assert "~ security: rate_limit none -> 50" in shown
    assert "~ tenant bob: rate_limit none -> 0.5" in shown
    assert "only signed" in run("list", status=3)
    Path("site.toml").write_text(f"{SITE}[security]\nrate_limit = 0.01\n")
    run("apply site.toml --data site")
    run("list")
    assert run("list --json", status=4)["error"] == "RateLimited"


@pytest.mark.parametrize("table", ["security", "tenants.bob"])
@pytest.mark.parametrize("rate", ["0", "-1", "inf", "nan", '"5/s"'])
def test_a_bad_rate_limit_is_named(run, table, rate):
    Path("site.toml").write_text(f"{SITE}[{table}]\nrate_limit = {rate}\n")
    assert f"{table}.rate_limit" in run("apply site.toml --data site", status=2)
