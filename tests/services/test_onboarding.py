from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from quartermaster.formats.usage_files import read_usage
from quartermaster.model.accounts import Account, account_name
from quartermaster.model.agreements.agreement import State
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Quota, Sharing
from quartermaster.services.accounts.management import audit_log, list_accounts, set_disabled
from quartermaster.services.agreements.queries import history as agreements
from quartermaster.services.capacity.pools import apply_pools, availability
from quartermaster.services.onboarding.booking import ProfileTerms, book_history
from quartermaster.services.usage.operator_reports import report_pool_usage
from tests.support.turns import sacct_output

DAY = timedelta(days=1)
POOL = Pool("compute", 28, "nodes")
NAMES = ["alice", "chem lab", *(f"group{n}" for n in range(8))]
on_sqlite = pytest.mark.parametrize("dialect", ["sqlite"])


@pytest.fixture
def jobs(tmp_path, clock):
    """Ten accounts with peaks of 8 nodes, which never have more than 16 together."""

    def jobs(names=NAMES, ago=0, days=14):
        file = tmp_path / "jobs.txt"
        file.write_text(sacct_output(names, clock.now - ago * DAY, 8, days), encoding="utf-8")
        return read_usage([file], nodes=True)

    return jobs


@pytest.fixture
def configure(site, clock):
    def configure(settings=None, **changes):
        apply_pools(site, [replace(POOL, **changes)], clock.now, settings=settings)

    configure()
    return configure


@pytest.fixture
def onboard(site, clock, jobs, configure):
    def onboard(history=None, terms=None, **options):
        terms = terms or ProfileTerms()
        return book_history(site, "compute", history or jobs(), terms, clock.now, **options)

    return onboard


@pytest.fixture
def stored(site, clock):
    def stored():
        free = availability(site, "compute", clock.now, clock.now + DAY, clock.now)
        return list_accounts(site), agreements(site, clock.now), audit_log(site, 1000), free

    return stored


def _refusals(outcome):
    return {each.tenant: each.refusal for each in outcome.bookings if each.refusal}


def test_tenants_that_take_turns_are_admitted_together(site, clock, onboard, stored):
    outcome = onboard()

    assert outcome.is_applied
    assert (outcome.calibrated, outcome.uncalibrated) == (10, None)
    assert 16 <= outcome.need <= 28 < sum(each.peak for each in outcome.bookings)
    _, booked, events, free = stored()
    assert {each.tenant for each in booked} == {*NAMES, "chem-lab"} - {"chem lab"}
    assert {each.actor for each in events} == {site.operator}
    assert all(28 - outcome.need <= each.free <= 12 for each in free)


def test_a_dry_run_gives_the_same_account_and_changes_nothing(onboard, stored):
    before = stored()
    planned = onboard(dry_run=True, save_passwords=pytest.fail)

    assert stored() == before
    assert replace(planned, is_applied=True) == onboard()


def test_a_second_run_changes_nothing_and_a_later_file_adds_only_newcomers(onboard, jobs, stored):
    onboard(save_passwords=lambda _: None)
    before = stored()

    again = onboard(save_passwords=pytest.fail)
    assert (again.bookings, set(again.left_out), stored()) == ([], set(NAMES), before)
    later = onboard(jobs([*NAMES, "physics"]), dry_run=True)
    assert [each.tenant for each in later.bookings] == ["physics"]


@pytest.mark.parametrize(
    ("pool", "file", "why"),
    [
        ({"correlation": 0.5}, {}, "fixed correlation"),
        ({}, {"days": 3}, "under 7 days"),
        ({}, {"ago": 60}, "ended 60 days ago"),
        ({}, {"ago": 500}, "ended 500 days ago"),
    ],
)
@on_sqlite
def test_without_a_calibration_they_count_as_declared_and_none_is_booked(
    onboard, configure, jobs, stored, pool, file, why
):
    configure(**pool)
    before = stored()
    outcome = onboard(jobs(**file), save_passwords=pytest.fail)

    assert why in outcome.uncalibrated
    assert outcome.shortfall.short_by > 28
    assert not outcome.is_applied
    assert stored() == before


def test_a_pool_that_is_too_small_is_told_what_it_lacks(onboard, configure):
    configure(capacity=12)
    outcome = onboard()

    assert not outcome.is_applied
    assert outcome.shortfall.short_by == pytest.approx(outcome.need - 12, abs=0.1)
    configure(capacity=outcome.need + 1)
    assert onboard().is_applied


def test_only_those_who_cannot_sign_in_get_a_password(site, clock, onboard):
    def hashes(name):
        with site.reading() as records:
            return records.accounts.login(name, clock.now).hashes

    alices, passwords = hashes("alice"), {}
    onboard()
    assert hashes("group1") == ()
    onboard(save_passwords=passwords.update)

    assert len(passwords) == 9
    assert hashes("alice") == alices
    assert hashes("group1")


def test_nothing_is_made_if_the_passwords_cannot_be_saved(onboard, stored):
    def full_disk(_):
        raise InvalidRequest("No space")

    before = stored()
    with pytest.raises(InvalidRequest, match="No space"):
        onboard(save_passwords=full_disk)
    assert stored() == before


def test_every_tenant_that_a_quota_or_the_bank_refuses_is_named(onboard, configure, stored):
    rich, poor = (Funding(amount=Decimal(amount), every=7 * DAY) for amount in (10_000, 1))
    bank = Bank(funding=rich, fundings={"group2": poor})
    tariff = Tariff(currency="EUR", rates={"compute": Decimal(1)}, bank=bank)
    quota = Quota(tenant="group1", pool="compute", peak=4)
    configure(Settings(sharing=Sharing(quotas=(quota,)), tariff=tariff))
    before = stored()

    refusals = _refusals(onboard())
    assert refusals.keys() == {"group1", "group2"}
    assert "quota" in refusals["group1"]
    assert "EUR" in refusals["group2"]
    assert stored() == before

    configure(Settings(tariff=replace(tariff, bank=Bank(funding=rich))))
    outcome = onboard()
    assert outcome.is_applied
    assert all(each.price.amount > 0 for each in outcome.bookings)


@on_sqlite
def test_constraints_apply_but_the_operator_needs_no_approval(site, clock, onboard, configure):
    configure(approval=True, constraints=Constraints(max_length=30 * DAY))

    assert len(_refusals(onboard())) == 10
    assert onboard(terms=ProfileTerms(end=clock.now + 30 * DAY, follows=True)).is_applied
    assert {each.state for each in agreements(site, clock.now)} == {State.OBSERVED}


@on_sqlite
def test_the_clusters_names_are_mapped_and_checked(site, onboard, configure):
    configure(Settings(enforcement={"compute": SlurmSetup(identities={"bob": "group0"})}))
    site.identities.knows = lambda _, user: user != "group1"
    outcome = onboard()

    tenants = {each.name: (each.tenant, each.is_new_account) for each in outcome.bookings}
    assert tenants["group0"] == ("bob", False)
    refusals = _refusals(outcome)
    assert refusals.keys() == {"group1", "chem-lab"}
    assert "--by-user" in refusals["group1"]
    assert "identities" in refusals["chem-lab"]


@on_sqlite
def test_a_renamed_tenant_is_found_in_later_reports(site, clock, onboard, jobs):
    onboard()
    clock.advance(2 * DAY)
    report = report_pool_usage(site, "compute", jobs(days=2), None, clock.now)

    assert (report.unmatched, report.unbooked_unit_hours) == ([], {})


@on_sqlite
def test_idle_gone_and_disabled_tenants_are_left_out(site, clock, onboard, tmp_path):
    rows = (
        f"{clock.now - timedelta(hours=n):%FT%TZ},1,0,{1 if n > 240 else ''},1"
        for n in range(1, 300)
    )
    (file := tmp_path / "usage.csv").write_text("\n".join(["time,BOB,idle,gone,alice", *rows]))
    set_disabled(site, "alice", True)
    outcome = onboard(read_usage([file], added_up=False))

    assert [each.tenant for each in outcome.bookings] == ["bob"]
    assert outcome.left_out.keys() == {"idle", "gone", "alice"}


@on_sqlite
def test_two_names_for_one_account_are_refused(onboard, jobs):
    with pytest.raises(InvalidRequest, match='both be the tenant "a-b"'):
        onboard(jobs(["a b", "a/b"]))


@on_sqlite
def test_job_records_without_accounts_are_refused_with_the_cure(onboard, jobs):
    with pytest.raises(InvalidRequest, match="try --by-user"):
        onboard(jobs(["", ""]))


@on_sqlite
def test_a_tenant_that_grew_counts_by_its_history_too(clock, onboard, tmp_path):
    rows = (
        f"{clock.now - timedelta(hours=n):%FT%TZ},{4 - n / 500 + n % 5 / 10:.2f}"
        for n in range(1, 1000)
    )
    (file := tmp_path / "usage.csv").write_text("\n".join(["time,bob", *rows]))

    assert onboard(read_usage([file])).calibrated == 1


def test_any_name_gives_a_valid_account_of_its_own():
    names = ["Web_1", "Génome Lab", "_svc", "物理 1", "化学 1", "x" * 70, "x" * 71, "***", "=1+1"]
    accounts = [Account(account_name(name)).name for name in names]

    assert accounts[:3] == ["Web_1", "genome-lab", "svc"]
    assert len(set(accounts)) == len(names)
