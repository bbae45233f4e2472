"""The accounts and rights that a provider's identities get."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from quartermaster.model.accounts import ProjectRole, Role
from quartermaster.model.errors import NotAllowed
from quartermaster.model.oidc import Identity, OidcSetup, ProjectGroups
from quartermaster.model.settings import Settings
from quartermaster.services.accounts import projects
from quartermaster.services.accounts.callers import act_for
from quartermaster.services.accounts.management import list_accounts, set_disabled, set_role
from quartermaster.services.accounts.oidc import sign_on
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS

ISSUER = "https://login.example.org"
on_sqlite = pytest.mark.parametrize("dialect", ["sqlite"])


def configure(site, now, issuer=ISSUER):
    setup = OidcSetup(
        issuer=issuer,
        client_id="quartermaster",
        client_secret_file="/oidc.secret",
        allow=("staff",),
        operators=("admins",),
        projects={
            "genomics": ProjectGroups(managers=("leads",), members=("lab",), viewers=("guests",)),
            "physics": ProjectGroups(members=("phys",)),
            "bob": ProjectGroups(managers=("bobs",)),
        },
    )
    apply_pools(site, POOLS, now, settings=Settings(oidc=setup, priorities={"vip": 9}))


@pytest.fixture
def arrive(site, clock):
    configure(site, clock.now)

    def arrive(*groups, subject="1", name="carol", issuer=ISSUER):
        who = Identity(
            issuer=issuer, subject=subject, preferred_name=name, groups=frozenset(groups)
        )
        return sign_on(site, who, clock.now)

    return arrive


def roles(site, name="carol"):
    return {each.project: each.role.value for each in projects.projects_of(site, name)}


@on_sqlite
def test_an_account_follows_issuer_and_subject_and_never_a_name(site, arrive, clock):
    wanted = ["alice", "ALICE", "physics", "vip", "Zoë Ng", "x" * 64, "x" * 64]
    given = [arrive("staff", subject=str(n), name=name).name for n, name in enumerate(wanted)]
    assert given == [
        "alice-2",
        "ALICE-3",
        "physics-2",
        "vip-2",
        "zoe-ng",
        "x" * 64,
        "x" * 56 + "-2",
    ]
    assert arrive("staff", subject="0", name="bob").name == "alice-2"
    configure(site, clock.now, other := "https://other.example.org")
    assert arrive("staff", subject="0", name="alice", issuer=other).name == "alice-4"


@on_sqlite
def test_a_group_gives_only_what_the_site_file_maps_it_to(site, arrive, clock):
    projects.add_project(site, "chemistry", clock.now)
    carol = arrive("staff", "chemistry", "alice", "operator", "operators", "bobs")
    assert (carol.role, roles(site)) == (Role.TENANT, {})
    assert not act_for(site, carol).may_write


@on_sqlite
def test_a_stranger_gets_no_account_and_a_disabled_one_stays_out(site, arrive):
    with pytest.raises(NotAllowed, match="no group"):
        arrive("students")
    assert [each.name for each in list_accounts(site)] == ["alice", "bob"]
    set_disabled(site, arrive("lab").name, True)
    with pytest.raises(NotAllowed, match="disabled"):
        arrive("lab")


def test_each_sign_in_refreshes_the_roles_that_groups_gave_and_no_others(site, arrive, clock):
    assert act_for(site, arrive("guests", "leads", "phys")).name == "genomics"
    assert roles(site) == {"genomics": "manager", "physics": "member"}
    arrive("guests")
    assert roles(site) == {"genomics": "viewer"}
    with pytest.raises(NotAllowed, match="no group"):
        arrive()
    assert roles(site) == {}
    projects.join(site, "physics", "carol", ProjectRole.VIEWER, clock.now)
    for groups in (["phys"], []):
        arrive(*groups)
        assert roles(site) == {"physics": "viewer"}


@on_sqlite
def test_an_operator_by_group_ends_with_the_group_and_one_by_hand_stays(site, arrive):
    seen = [arrive(group).role for group in ("admins", "admins", "lab")]
    assert seen == [Role.OPERATOR, Role.OPERATOR, Role.TENANT]
    set_role(site, "carol", Role.OPERATOR)
    assert [arrive(group).role for group in ("admins", "lab")] == [Role.OPERATOR] * 2


def test_first_sign_ins_at_once_make_one_account_each_and_one_project(site, arrive):
    subjects = ["1", "1", "2", "3"]
    together = Barrier(len(subjects))

    def arrive_together(subject):
        together.wait(60)
        return arrive("lab", subject=subject).name

    with ThreadPoolExecutor(len(subjects)) as threads:
        names = list(threads.map(arrive_together, subjects))
    assert names[0] == names[1]
    assert sorted(names[1:]) == ["carol", "carol-2", "carol-3"]
    assert all(roles(site, name) == {"genomics": "member"} for name in names)
