from itertools import count

import pytest

from quartermaster.model.errors import NotAuthenticated, RateLimited
from quartermaster.model.settings import Settings
from quartermaster.services.accounts import rate_limits
from quartermaster.services.accounts.authentication import Authenticator
from quartermaster.services.accounts.management import audit_log, set_disabled, set_password
from tests.support import PASSWORD
from tests.support.parts import ALICE, BOB, HOUR, MINUTE
from tests.support.settings import apply_settings


@pytest.fixture
def sign_in(site, clock):
    authenticator = Authenticator(site)
    return lambda name, password, at="here": authenticator.by_password(
        name, password, at, clock.now
    )


def test_a_changed_password_stops_working_at_once(site, sign_in):
    assert sign_in("alice", PASSWORD) == ALICE
    set_password(site, "alice", "another one")
    with pytest.raises(NotAuthenticated):
        sign_in("alice", PASSWORD)
    assert sign_in("alice", "another one") == ALICE


@pytest.mark.parametrize(("name", "password"), [("alice", ""), ("nobody", PASSWORD), ("a\0", "")])
def test_a_wrong_name_and_a_wrong_password_get_one_answer(sign_in, name, password):
    with pytest.raises(NotAuthenticated, match="The user name or the password is wrong"):
        sign_in(name, password)


@pytest.mark.parametrize("dialect", ["sqlite"])
def test_no_password_is_stored_in_the_clear(site, tmp_path):
    stored = b"".join(path.read_bytes() for path in (tmp_path / "site").iterdir())
    assert b"$argon2id$" in stored
    assert PASSWORD.encode() not in stored


def test_a_rotated_password_works_beside_the_new_one_for_a_time(site, sign_in, clock):
    set_password(site, "alice", "another one", old_until=clock.now + HOUR)
    assert sign_in("alice", PASSWORD) == sign_in("alice", "another one") == ALICE
    clock.advance(HOUR)
    with pytest.raises(NotAuthenticated):
        sign_in("alice", PASSWORD)


def test_a_disabled_account_is_shut_out_at_once(site, sign_in):
    assert sign_in("alice", PASSWORD) == ALICE
    set_disabled(site, "alice", True)
    with pytest.raises(NotAuthenticated, match="disabled"):
        sign_in("alice", PASSWORD)
    set_disabled(site, "alice", False)
    assert sign_in("alice", PASSWORD) == ALICE


def test_guessing_is_slowed_for_that_name_and_address_alone(sign_in, clock):
    waits = []
    guesses = map(str, count())
    while len(waits) < 3:
        with pytest.raises((NotAuthenticated, RateLimited)) as failure:
            sign_in("alice", next(guesses))
        if failure.type is RateLimited:
            waits.append(failure.value.retry_after)
            with pytest.raises(RateLimited):
                sign_in("alice", PASSWORD)
            assert (sign_in("alice", PASSWORD, "there"), sign_in("bob", PASSWORD)) == (ALICE, BOB)
            clock.advance(MINUTE)
    assert waits == [1, 2, 4]
    assert sign_in("alice", PASSWORD) == ALICE


def test_a_rate_limit_allows_a_burst_and_then_its_rate(site, sign_in, clock, monkeypatch):
    monkeypatch.setattr(rate_limits, "monotonic", lambda: clock.now.timestamp())
    apply_settings(site, Settings(rate_limits={"alice": 2}))
    assert [sign_in("alice", PASSWORD) for _ in range(4)] == [ALICE] * 4
    with pytest.raises(RateLimited, match="2 requests a second"):
        sign_in("alice", PASSWORD)
    assert [sign_in("bob", PASSWORD) for _ in range(9)] == [BOB] * 9
    clock.advance(MINUTE / 60)
    assert [sign_in("alice", PASSWORD) for _ in range(2)] == [ALICE] * 2


def test_a_failed_sign_in_is_logged_without_what_was_typed(site, sign_in):
    for name in ("alice", PASSWORD):
        with pytest.raises(NotAuthenticated):
            sign_in(name, "guess")
    events = audit_log(site, 2)
    assert [(e.actor, e.action, e.subject, e.detail) for e in events] == [
        ("alice", "sign-in.failed", "here", ""),
        ("unknown", "sign-in.failed", "here", ""),
    ]


def test_a_client_that_repeats_one_wrong_password_locks_nobody_out(sign_in):
    for _ in range(99):
        with pytest.raises(NotAuthenticated):
            sign_in("alice", "last year's")
    assert sign_in("alice", PASSWORD) == ALICE
