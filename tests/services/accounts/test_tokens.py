from dataclasses import replace
from datetime import timedelta

import pytest

from quartermaster.model.accounts import Account, ProjectRole, Role
from quartermaster.model.errors import (
    InvalidRequest,
    InvalidSite,
    LimitReached,
    NotAllowed,
    NotAuthenticated,
    RateLimited,
)
from quartermaster.model.notices import ContactChange
from quartermaster.services.accounts import projects
from quartermaster.services.accounts.authentication import Authenticator
from quartermaster.services.accounts.callers import act_for
from quartermaster.services.accounts.management import (
    audit_log,
    set_disabled,
    set_password,
    set_role,
)
from quartermaster.services.accounts.rate_limits import RateLimiter
from quartermaster.services.accounts.tokens import create_token, list_tokens, revoke_token
from quartermaster.services.capacity.pools import read_settings
from quartermaster.services.notifications.contacts import set_own_contact
from tests.support.settings import apply_settings

ALICE, DAY = Account("alice"), timedelta(days=1)
on_sqlite = pytest.mark.parametrize("dialect", ["sqlite"])


@pytest.fixture
def make(site, clock):
    return lambda name, by=ALICE, **terms: create_token(site, by, name, clock.now, **terms)


@pytest.fixture
def sign_in(site, clock):
    check = Authenticator(site).by_token
    return lambda made, name="", **how: check(name, made.token, "here", clock.now, **how)


@pytest.fixture
def labs(site, clock):
    for name in ("lab", "class"):
        projects.add_project(site, name, clock.now)
        projects.join(site, name, "alice", None, clock.now)


def test_a_token_expires_after_90_days_and_frees_its_name(make, sign_in, clock):
    made = make("ci")
    clock.advance(90 * DAY - timedelta(seconds=1))
    assert sign_in(made).name == "alice"
    with pytest.raises(InvalidRequest, match='You have a token "ci"'):
        make("ci")
    clock.advance(timedelta(seconds=1))
    with pytest.raises(NotAuthenticated, match="expired at 2027-04-01T00:00:00Z"):
        sign_in(made)
    assert sign_in(make("ci")).name == "alice"


def test_revoking_ends_the_tokens_that_were_made_with_it(site, make, sign_in, clock):
    first, other = make("first"), make("other")
    second = make("second", under_way := sign_in(first))
    third = make("third", sign_in(second))
    with pytest.raises(InvalidRequest, match="no token 'first'"):
        revoke_token(site, Account("bob"), "first", clock.now)
    revoke_token(site, ALICE, "first", clock.now)
    for made in (first, second, third):
        with pytest.raises(NotAuthenticated):
            sign_in(made)
    with pytest.raises(NotAuthenticated):
        make("late", under_way)
    assert [each.name for each in list_tokens(site, sign_in(other))] == ["other"]


@on_sqlite
def test_a_token_makes_none_that_is_stronger(site, labs, make, sign_in, clock):
    make("wide")
    parent = make("parent", lifetime=DAY, project="lab")
    caller = act_for(site, sign_in(parent))
    child = make("child", caller)
    assert (child.project, child.expires_at) == ("lab", parent.expires_at)
    for terms in ({"lifetime": 2 * DAY}, {"project": "class"}, {"project": "alice"}):
        with pytest.raises(NotAllowed):
            make("stronger", caller, **terms)
    assert [each.name for each in list_tokens(site, caller)] == ["child", "parent"]
    with pytest.raises(InvalidRequest):
        revoke_token(site, caller, "wide", clock.now)
    reader = act_for(site, sign_in(make("reader", read_only=True)), "lab")
    with pytest.raises(NotAllowed, match="read-only"):
        make("writer", reader)
    with pytest.raises(NotAllowed, match="read-only"):
        revoke_token(site, reader, "wide", clock.now)


@on_sqlite
def test_a_token_never_gains_an_operators_rights(site, labs, make, sign_in):
    early = make("early")
    set_role(site, "alice", Role.OPERATOR)
    operator = replace(ALICE, role=Role.OPERATOR)
    late, bound = make("late", operator), make("bound", operator, project="lab")
    for made in (early, bound, make("child", sign_in(early))):
        assert sign_in(made).role is Role.TENANT
    assert sign_in(late).role is Role.OPERATOR
    set_role(site, "alice", Role.TENANT)
    assert sign_in(late).role is Role.TENANT


@on_sqlite
def test_a_viewers_token_only_views_and_an_outsider_gets_none(site, labs, make, sign_in, clock):
    with pytest.raises(NotAllowed, match="not a member"):
        make("ci", Account("bob"), project="lab")
    projects.join(site, "lab", "bob", ProjectRole.VIEWER, clock.now)
    made = make("ci", act_for(site, Account("bob"), "lab"), project="lab")
    caller = act_for(site, sign_in(made))
    assert (caller.name, caller.actor, caller.may_write) == ("lab", "bob", False)


def test_leaving_and_disabling_end_tokens_for_good(site, labs, make, sign_in, clock):
    bound, wide = make("bound", project="lab"), make("wide")
    projects.leave(site, "lab", "alice", clock.now)
    projects.join(site, "lab", "alice", None, clock.now)
    with pytest.raises(NotAuthenticated):
        sign_in(bound)
    assert sign_in(wide).name == "alice"
    set_disabled(site, "alice", True)
    with pytest.raises(NotAuthenticated):
        make("under-way")
    set_disabled(site, "alice", False)
    with pytest.raises(NotAuthenticated):
        sign_in(wide)


@on_sqlite
def test_wrong_tokens_are_logged_and_slowed_but_block_no_right_one(site, make, sign_in):
    made = make("ci")
    for number in [0] * 20 + [*range(10)]:
        with pytest.raises(NotAuthenticated):
            sign_in(replace(made, token=f"qmt_{number:048}"))
    with pytest.raises(RateLimited):
        sign_in(replace(made, token="another"))
    assert [each.action for each in audit_log(site, 99)].count("sign-in.failed") == 10
    assert sign_in(made).name == "alice"


@on_sqlite
def test_requiring_signatures_leaves_tokens_only_where_none_can_sign(site, make, sign_in):
    made = make("ci")
    apply_settings(site, replace(read_settings(site), require_signatures=True))
    with pytest.raises(NotAuthenticated, match="only signed"):
        sign_in(made)
    assert sign_in(made, can_sign=False).name == "alice"


@on_sqlite
def test_bad_requests_make_no_token(site, make, monkeypatch):
    for name, lifetime in (("a b", None), ("", None), ("a", 0 * DAY), ("a", 3651 * DAY)):
        with pytest.raises(InvalidRequest):
            make(name, lifetime=lifetime)
    monkeypatch.setattr("quartermaster.services.accounts.tokens.TOKENS_OF_A_PERSON", 1)
    made = make("one")
    with pytest.raises(LimitReached):
        make("two")
    assert [each.name for each in list_tokens(site, ALICE)] == ["one"]
    with pytest.raises(InvalidSite, match="form of an access token"):
        set_password(site, "alice", made.token)


@on_sqlite
def test_a_projects_token_cannot_redirect_the_persons_notices(site, labs, make, sign_in):
    caller = act_for(site, sign_in(make("ci", project="lab")))
    with pytest.raises(NotAllowed, match='only for "lab"'):
        set_own_contact(site, caller, ContactChange(address="other@example.org"))


@on_sqlite
def test_all_tokens_of_a_person_share_one_rate_limit(site, make, sign_in, monkeypatch):
    taken = []
    monkeypatch.setattr(RateLimiter, "take", lambda _, name, rate: taken.append((name, rate)))
    for name in ("one", "two"):
        sign_in(make(name))
    assert taken == [("alice", read_settings(site).rate_of(ALICE))] * 2
