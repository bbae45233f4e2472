"""Reservations for several users, an account or a group."""

import pytest

from quartermaster.enforcement.backend import ActualState, BackendError
from quartermaster.enforcement.slurm import lookups
from quartermaster.enforcement.slurm.backend import Slurm
from quartermaster.enforcement.slurm.lookups import knows_access
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.pools import Pool
from tests.enforcement.clusters.allotments import actual_state, allotment, now
from tests.support.processes import eventually
from tests.support.slurm import INSTALLED, VERSIONS


@pytest.fixture
def setup(slurm):
    return SlurmSetup(conf=slurm.environment["SLURM_CONF"])


def whose(slurm):
    [found] = slurm.reservations().values()
    return {key: found[key] for key in ("Users", "Accounts", "Groups") if found[key] != "(null)"}


def test_only_what_slurm_would_reserve_for_is_known(slurm, setup):
    has_accounting = slurm.version != "22.05"
    expected = {
        # A Unix user with no association.
        "sys": not has_accounting,
        "users:no-such-user,bin": True,
        "users:no-such-user,nor-this": False,
        "account:physics": has_accounting,
        "account:no-such-account": False,
        "group:daemon": True,
        "group:no-such-group": False,
    }
    assert {each: knows_access(setup, each, 30) for each in expected} == expected
    assert slurm.reservations() == {}


def test_a_reservation_passes_between_users_a_group_and_an_account(slurm, setup):
    backend = Slurm(Pool("compute", 4, "nodes"), setup)
    steps = [
        ("users:daemon, bin", {"Users": "bin,daemon"}),
        ("group:daemon", {"Groups": "daemon"}),
        *[("account:Physics", {"Accounts": "physics"})] * (slurm.version != "22.05"),
        ("bin", {"Users": "bin"}),
    ]
    for identity, fields in steps:
        wanted = allotment(1, identity, name="qm-ab")
        assert actual_state(backend, wanted) in (None, ActualState(1, intact=False))
        backend.provide(wanted, now())
        assert (whose(slurm), actual_state(backend, wanted)) == (fields, ActualState(1))


@pytest.mark.parametrize("slurm_version", ["installed"])
def test_no_reservation_is_made_for_an_account_that_anyone_could_claim(slurm, setup):
    with pytest.raises(BackendError, match="AccountingStorageEnforce"):
        Slurm(Pool("compute", 4, "nodes"), setup).provide(allotment(1, "account:physics"), now())
    assert slurm.reservations() == {}


@pytest.mark.parametrize("slurm_version", [v for v in VERSIONS if v != INSTALLED])
def test_a_reservation_whose_user_has_left_slurm_is_not_delivered(slurm, setup, monkeypatch):
    monkeypatch.setattr(lookups, "_KEPT_SECONDS", {True: 0, False: 0})
    backend, hers = Slurm(Pool("compute", 4, "nodes"), setup), allotment(1, "games")
    slurm.sacctmgr("add", "user", "games", "Accounts=physics")
    try:
        eventually(lambda: knows_access(setup, "games", 30))
        backend.provide(hers, now())
        assert actual_state(backend, hers) == ActualState(1)
    finally:
        slurm.sacctmgr("delete", "user", "games")
    eventually(lambda: knows_access(setup, "games", 30) is False)
    assert actual_state(backend, hers) == ActualState(1, intact=False)
    with pytest.raises(BackendError, match="no longer knows games"):
        backend.provide(hers, now())
