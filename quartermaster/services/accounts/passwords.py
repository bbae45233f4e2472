"""A person's change of their own password."""

from datetime import datetime

from argon2.exceptions import VerificationError

from quartermaster.model.accounts import Account
from quartermaster.model.errors import InvalidRequest, NotAllowed, NotAuthenticated
from quartermaster.services.accounts.authentication import Authenticator
from quartermaster.services.accounts.management import HASHER, hash_password
from quartermaster.services.accounts.tokens import remove_tokens
from quartermaster.services.site import Site

SHORTEST_PASSWORD = 8
_WRONG = "That is not your current password."


def why_unchangeable(site: Site, person: Account, now: datetime) -> str | None:
    """Return why the person cannot change their password, or None if they can."""
    with site.reading() as records:
        if records.oidc_subjects.is_linked(person.name):
            return "You sign in through your organisation. Change your password there."
        login = records.accounts.login(person.name, now)
    return None if login and login.hashes else "You have no password. The operator can set one."


def change_password(
    site: Site,
    authenticator: Authenticator,
    person: Account,
    old: str,
    new: str,
    address: str,
    now: datetime,
    *,
    revoke_tokens: bool = False,
) -> None:
    """Change a password, which ends every session and calendar feed of the person.

    Raises NotAuthenticated for a wrong `old`, which counts as a failed sign-in from `address`.
    """
    person.check_may_write()
    if why := why_unchangeable(site, person, now):
        raise NotAllowed(why)
    if len(new) < SHORTEST_PASSWORD:
        raise InvalidRequest(f"Use {SHORTEST_PASSWORD} characters or more.")
    if new == old:
        raise InvalidRequest("The new password is the same as the old one. Pick another.")
    with site.reading() as records:
        before = records.accounts.login(person.name, now)
    assert before is not None
    try:
        authenticator.by_password(person.name, old, address, now)
        if len(before.hashes) > 1:
            # One that the operator has replaced still signs in for a while, but is not enough here.
            HASHER.verify(before.hashes[0], old)
    except (NotAuthenticated, VerificationError):
        raise NotAuthenticated(_WRONG) from None
    password_hash = hash_password(new)
    with site.writing() as records:
        records.accounts.lock(person.name)
        login = records.accounts.login(person.name, now)
        if login is None or login.hashes[:1] != before.hashes[:1]:
            raise NotAuthenticated(_WRONG)
        records.accounts.set_password_hash(person.name, password_hash, None)
        records.audit.add(person.name, "user.password", person.name, at=now)
        if revoke_tokens:
            remove_tokens(records, person.name, person.name, None, now)
        records.commit()
