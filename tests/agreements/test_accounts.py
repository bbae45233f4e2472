import pytest

from quartermaster.agreements.accounts import Authenticator, set_password
from quartermaster.model.errors import NotAuthenticated
from tests.support import PASSWORD
from tests.support.parts import ALICE


def test_a_changed_password_stops_working_at_once(site):
    authenticator = Authenticator(site)
    assert authenticator.authenticate("alice", PASSWORD) == ALICE
    set_password(site, "alice", "another one")
    with pytest.raises(NotAuthenticated):
        authenticator.authenticate("alice", PASSWORD)
    assert authenticator.authenticate("alice", "another one") == ALICE


@pytest.mark.parametrize(("name", "password"), [("alice", ""), ("nobody", PASSWORD), ("a\0", "")])
def test_a_wrong_name_and_a_wrong_password_get_one_answer(site, name, password):
    with pytest.raises(NotAuthenticated, match="The user name or the password is wrong"):
        Authenticator(site).authenticate(name, password)


def test_no_password_is_stored_in_the_clear(site, tmp_path):
    stored = b"".join(path.read_bytes() for path in (tmp_path / "site").iterdir())
    assert b"$argon2id$" in stored
    assert PASSWORD.encode() not in stored
