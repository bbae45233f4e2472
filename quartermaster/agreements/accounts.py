"""Accounts and their secrets."""

import hmac
import secrets
import threading
from functools import cached_property

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from quartermaster.agreements.site import Site
from quartermaster.model.accounts import Account
from quartermaster.model.errors import InvalidSite, NotAuthenticated, did_you_mean

_HASHER = PasswordHasher()
# Each check of a hash takes 64 MiB, so a crowd of sign-ins must queue.
_HASHES_AT_ONCE = 2


def add_account(site: Site, name: str, password: str) -> None:
    account, password_hash = Account(name), _hash(password)
    with site.writing() as records:
        records.accounts.add(account, password_hash)
        records.commit()


def set_password(site: Site, name: str, password: str) -> None:
    password_hash = _hash(password)
    with site.writing() as records:
        known = [account.name for account in records.accounts.all()]
        if name not in known:
            raise InvalidSite(f'There is no user "{name}".{did_you_mean(name, known)}')
        records.accounts.set_password_hash(name, password_hash)
        records.commit()


def list_accounts(site: Site) -> list[Account]:
    with site.reading() as records:
        return records.accounts.all()


def _hash(password: str) -> str:
    if not password:
        raise InvalidSite("The password is empty. Give one; there is no default.")
    return _HASHER.hash(password)


class Authenticator:
    """Pays for the slow hash once for each password, and sees a changed one at once."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._key = secrets.token_bytes(32)
        self._proven: dict[str, bytes] = {}
        self._hashing = threading.Semaphore(_HASHES_AT_ONCE)

    def authenticate(self, name: str, password: str) -> Account:
        stored = None
        if name.isprintable():
            with self._site.reading() as records:
                stored = records.accounts.password_hash(name)
        proof = hmac.digest(self._key, f"{stored}\n{password}".encode(), "sha256")
        if not hmac.compare_digest(proof, self._proven.get(name, b"")):
            try:
                with self._hashing:
                    _HASHER.verify(stored or self._decoy, password)
            except VerificationError:
                raise NotAuthenticated("The user name or the password is wrong.") from None
            self._proven[name] = proof
        return Account(name)

    @cached_property
    def _decoy(self) -> str:
        """Checked for an unknown user, so that the time taken does not tell who has an account."""
        return _HASHER.hash(secrets.token_hex())
