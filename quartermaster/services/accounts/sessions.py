"""Console sessions and calendar feed secrets, valid on every server of the site."""

import hashlib
import secrets
from contextlib import suppress
from datetime import datetime, timedelta

from quartermaster.model.accounts import Account
from quartermaster.model.errors import NotAllowed
from quartermaster.model.time.clocks import TOLERANCE
from quartermaster.services.accounts.callers import act_for, act_in_session, caller_for
from quartermaster.services.site import Site
from quartermaster.store.accounts.accounts import StoredLogin
from quartermaster.store.accounts.sessions import Purpose, Session

_LIFETIME: dict[Purpose, timedelta] = {"session": timedelta(hours=12), "feed": timedelta(days=3650)}


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def issue(site: Site, account: Account, purpose: Purpose, now: datetime) -> str:
    """Return a new secret for a session or feed. A new feed replaces the last of that tenant."""
    secret, person = new_secret(), account.actor
    with site.writing() as records:
        if purpose == "feed":
            records.sessions.remove_feed(person, account.name)
        mark = _password_mark(records.accounts.login(person, now))
        project = None if account.name == person else account.name
        session = Session(_digest(secret), purpose, person, mark, now + _LIFETIME[purpose], project)
        records.sessions.add(session, records.clock.confirmed(now))
        records.audit.add(account, f"console.{purpose}", person, at=now)
        records.commit()
    return secret


def has_feed(site: Site, account: Account, now: datetime) -> bool:
    """Return whether a new feed would replace one that works."""
    with site.reading() as records:
        mark = _password_mark(records.accounts.login(account.actor, now))
        return records.sessions.has_feed(account.actor, account.name, mark, now)


def holder(
    site: Site, secret: str, purpose: Purpose, now: datetime, key: str = ""
) -> Account | None:
    """Return the secret's caller, or None if it expired, is disabled or changed its password.

    A session acts for the owner of the agreement with this key, or else for its chosen project.
    """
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
    if not (login and is_good):
        return None
    with site.reading() as records:
        if purpose == "session":
            return act_in_session(records, login.account, session.project, key)
        with suppress(NotAllowed):
            return caller_for(records, login.account, session.project or session.account)
    return None


def choose_project(site: Site, secret: str, person: Account, project: str) -> None:
    """Have a session act for one of the person's projects, or for their own account."""
    caller = act_for(site, person, project)
    with site.writing() as records:
        records.sessions.set_project(_digest(secret), caller.name)
        records.commit()


def revoke(site: Site, secret: str) -> None:
    with site.writing() as records:
        records.sessions.remove(_digest(secret))
        records.commit()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _password_mark(login: StoredLogin | None) -> str:
    return _digest("".join(login.hashes[:1]) if login else "")
