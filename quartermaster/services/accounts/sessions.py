"""Console sessions and calendar feed secrets, valid on every server of the site."""

import hashlib
import secrets
from datetime import datetime, timedelta

from quartermaster.model.accounts import Account
from quartermaster.model.time.clocks import TOLERANCE
from quartermaster.services.site import Site
from quartermaster.store.accounts.accounts import StoredLogin
from quartermaster.store.accounts.sessions import Purpose, Session

_LIFETIME: dict[Purpose, timedelta] = {"session": timedelta(hours=12), "feed": timedelta(days=3650)}


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def issue(site: Site, account: Account, purpose: Purpose, now: datetime) -> str:
    """Return a new secret for a session or feed. A new feed replaces the account's last one."""
    secret = new_secret()
    with site.writing() as records:
        if purpose == "feed":
            records.sessions.remove_all(account.name, purpose)
        mark = _password_mark(records.accounts.login(account.name, now))
        session = Session(_digest(secret), purpose, account.name, mark, now + _LIFETIME[purpose])
        records.sessions.add(session, records.clock.confirmed(now))
        records.audit.add(account.name, f"console.{purpose}", account.name, at=now)
        records.commit()
    return secret


def holder(site: Site, secret: str, purpose: Purpose, now: datetime) -> Account | None:
    """Return the secret's account, or None if it expired, is disabled or changed its password."""
    with site.reading() as records:
        session = records.sessions.get(_digest(secret), purpose, now)
        if session is None or records.settings.get().require_signatures:
            return None
        login = records.accounts.login(session.account, now)
    if session.expires_at > now + _LIFETIME[purpose] + TOLERANCE:
        # Issued by a clock that was ahead.
        return None
    is_good = (
        login and not login.account.disabled and _password_mark(login) == session.password_mark
    )
    return login.account if login and is_good else None


def revoke(site: Site, secret: str) -> None:
    with site.writing() as records:
        records.sessions.remove(_digest(secret))
        records.commit()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _password_mark(login: StoredLogin | None) -> str:
    return _digest("".join(login.hashes[:1]) if login else "")
