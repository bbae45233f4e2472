"""Staying signed in, in a browser or a calendar, on any server."""

import hashlib
import secrets
from datetime import datetime, timedelta

from quartermaster.model.accounts import Account
from quartermaster.services.site import Site
from quartermaster.store.accounts.accounts import StoredLogin
from quartermaster.store.accounts.sessions import Purpose, Session

_LIFE: dict[Purpose, timedelta] = {"session": timedelta(hours=12), "feed": timedelta(days=3650)}


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def issue(site: Site, account: Account, purpose: Purpose, now: datetime) -> str:
    """An account has one feed, so a new one ends the last."""
    secret = new_secret()
    with site.writing() as records:
        if purpose == "feed":
            records.sessions.remove_all(account.name, purpose)
        mark = _mark(records.accounts.login(account.name, now))
        key = Session(_digest(secret), purpose, account.name, mark, now + _LIFE[purpose])
        records.sessions.add(key, now)
        records.audit.add(account.name, f"console.{purpose}", account.name, at=now)
        records.commit()
    return secret


def holder(site: Site, secret: str, purpose: Purpose, now: datetime) -> Account | None:
    """None once it has expired, its account is disabled, or the password has changed."""
    with site.reading() as records:
        key = records.sessions.get(_digest(secret), purpose, now)
        if key is None or records.settings.get().require_signatures:
            return None
        login = records.accounts.login(key.account, now)
    is_good = login and not login.account.disabled and _mark(login) == key.password_mark
    return login.account if login and is_good else None


def revoke(site: Site, secret: str) -> None:
    with site.writing() as records:
        records.sessions.remove(_digest(secret))
        records.commit()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _mark(login: StoredLogin | None) -> str:
    return _digest("".join(login.hashes[:1]) if login else "")
