import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.services.agreements.booking import create_agreement
from tests.support.parts import ALICE, once

POOL = '[pools.compute]\ncapacity = 10\nunits = "nodes"\n'


@pytest.fixture
def booked(site, clock):
    offer = Offer((once(2, 0, None, name="-web"),), agreement_id="=1+1 für Köln")
    return create_agreement(site, ALICE, offer, clock.now)


def test_a_backup_restores_into_a_new_folder_only(run, booked):
    assert "agreements 1, accounts 2" in run("backup saved.db --data site")
    assert "--force" in run("backup saved.db --data site", status=2)
    rows = run("backup saved.db --force --data site --json")["rows"]
    assert run("restore saved.db --data new --json")["rows"] == rows
    assert run("list --data new --json") == run("list --data site --json")
    assert run("audit --data new --json")[-1]["action"] == "site.restore"
    assert "not empty" in run("restore saved.db --data new", status=2)


def test_a_mistyped_path_makes_nothing(run):
    assert "no site" in run("backup saved.db --data nowhere", status=2)
    assert "cannot be read" in run("restore saved.db --data new", status=2)
    assert list(Path().iterdir()) == []


def test_the_site_file_sets_what_purge_deletes(run, site):
    past = datetime.now(UTC) - timedelta(days=100)
    offer = Offer((once(1, 0, None),), initial_termination=timedelta(days=1))
    create_agreement(site, ALICE, offer, past)
    Path("site.toml").write_text(f'{POOL}[retention]\nagreements = "90 days"\n')
    assert "agreements" not in run("purge --data site --json")
    assert "retention: agreements none -> P90D" in run("apply site.toml --data site")
    assert "Would go" in run("purge --dry-run --data site")
    assert run("purge --data site --json")["agreements"] == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('audit = "90m"', "retention.audit must be at least 7 days"),
        ("usage = 90", "retention.usage"),
        ('agreements = "P1Y"', "Write days"),
        ('agreement = "90d"', 'Did you mean "agreements"'),
    ],
)
def test_a_retention_that_may_be_a_slip_is_refused(run, line, cause):
    Path("site.toml").write_text(f"{POOL}[retention]\n{line}\n")
    assert cause in run("apply site.toml --data site", status=2)


def test_csv_keeps_formulas_as_text_and_json_keeps_them_as_they_are(run, booked):
    (row,) = csv.DictReader(run("export --month 2027-02 --data site").splitlines())
    assert (row["agreement_id"], row["part"]) == ("'=1+1 für Köln", "'-web")
    assert (row["peak_unit_hours"], row["used_unit_hours"]) == ("1344.0", "")
    (line,) = run("export --month 2027-02 --data site --json")
    assert list(line) == list(row)
    assert (line["agreement_id"], line["peak_unit_hours"]) == ("=1+1 für Köln", 1344)


@pytest.mark.parametrize(
    ("span", "hours"),
    [
        ("--month 2027-03", 744),
        ("--month 2027-3 --time-zone Europe/Berlin", 743),
        ("--month 2027-10 --time-zone Europe/Berlin", 745),
        ("--month 2027-12", 744),
        ("--from 2027-03-28 --to 2027-03-29 --time-zone Europe/Berlin", 23),
        ("--from 2027-03-28 --to 2027-03-28T12:00+02:00", 10),
    ],
)
def test_a_span_is_read_on_the_clock_of_its_zone(run, booked, span, hours):
    assert run(f"export {span} --data site --json")[0]["floor_unit_hours"] == 2 * hours


def test_a_span_with_nothing_in_it_is_still_a_whole_document(run, booked):
    assert run("export --month 2020-01 --data site --json") == []
    assert run("export --month 2020-01 --data site").startswith('"tenant",')


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "either --month"),
        ("--from 2027-02-01", "both --from and --to"),
        ("--month 2027-02 --to 2027-02-09", "either --month"),
        ("--to 2027-02-01", "both --from and --to"),
        ("--month 02/2027", "like 2027-02"),
        ("--month 2027-13", "like 2027-02"),
        ("--month 9999-12", "--month"),
        ("--from 2027-02-02 --to 2027-02-01", "after the start"),
        ("--month 2027-02 --time-zone Berlin", "IANA"),
        ("--month 2027-02 --tenant alise", "alice"),
    ],
)
def test_a_bad_span_or_tenant_names_its_cure(run, site, flags, cause):
    assert cause in run(f"export {flags} --data site", status=2)
