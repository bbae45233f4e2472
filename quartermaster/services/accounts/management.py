"""Managing accounts, passwords and trusted certificates, and reading the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

from argon2 import PasswordHasher

from quartermaster.model.accounts import Account, AuditEvent, Role
from quartermaster.model.certificates import Certificate, fingerprint
from quartermaster.model.errors import InvalidSite, did_you_mean
from quartermaster.model.tokens import is_token
from quartermaster.services.accounts.projects import end_subscriptions, follow_site_file
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

HASHER = PasswordHasher()
_LEAST_FINGERPRINT = 8
_NOT_FOR_PROJECTS = ("user.password", "user.role", "user.trust", "user.projects-only")


def add_account(
    site: Site,
    name: str,
    password: str | None,
    role: Role = Role.TENANT,
    *,
    projects_only: bool = False,
) -> None:
    """Add an account. Without a password, it can sign in only with a certificate."""
    account = Account(name, role, projects_only=projects_only)
    password_hash = None if password is None else hash_password(password)
    with site.writing() as records:
        records.accounts.add(account, password_hash)
        records.audit.add(site.operator, "user.add", name, role)
        follow_site_file(records, site.operator, datetime.now(UTC))
        records.commit()


def set_password(site: Site, name: str, password: str, old_until: datetime | None = None) -> None:
    """Change a password. The old one works until `old_until`, so that clients can change over."""
    password_hash = hash_password(password)
    with _changing(site, name, "user.password") as (records, _):
        records.accounts.set_password_hash(name, password_hash, old_until)


def set_role(site: Site, name: str, role: Role) -> None:
    with _changing(site, name, "user.role", role) as (records, account):
        records.accounts.put(replace(account, role=role))


def set_projects_only(site: Site, name: str, projects_only: bool) -> None:
    """Bar or allow bookings on a user's own account. What it has booked stays."""
    with _changing(site, name, "user.projects-only", "on" if projects_only else "off") as found:
        records, account = found
        if projects_only and account.role is not Role.TENANT:
            raise InvalidSite(f'"{name}" has the role {account.role}. Make it a tenant first.')
        if projects_only and records.memberships.of_project(name):
            raise InvalidSite(f'"{name}" has members, who book on it. Remove them first.')
        records.accounts.set_projects_only(name, projects_only)


def set_disabled(site: Site, name: str, disabled: bool) -> None:
    """Block or allow an account's sign-in. Its agreements stay; its sessions and tokens end."""
    with _changing(site, name, "user.disable" if disabled else "user.enable") as (records, account):
        records.accounts.put(replace(account, disabled=disabled))
        for membership in records.memberships.of_user(name) if disabled else ():
            end_subscriptions(records, membership.project, name, datetime.now(UTC))
        # Also on enabling: a sign-in that was under way may have finished since.
        if disabled or account.disabled:
            records.sessions.remove_all(name, "session")
            records.sessions.remove_all(name, "feed")
            records.tokens.remove_all(name)


def trust_certificate(site: Site, name: str, certificate: Certificate) -> None:
    with _changing(site, name, "user.trust", fingerprint(certificate)) as (records, _):
        records.accounts.add_certificate(name, certificate)


def revoke_certificate(site: Site, name: str, fingerprint_start: str) -> None:
    start = fingerprint_start.replace(":", "").lower()
    with _changing(site, name, "user.revoke", start) as (records, account):
        own = (c for holder, c in records.accounts.certificates() if holder == account)
        found = [c for c in own if fingerprint(c).startswith(start)]
        if len(found) != 1 or len(start) < _LEAST_FINGERPRINT:
            raise InvalidSite(
                f'"{name}" has no one certificate whose fingerprint starts with "{start[:80]}". '
                f"Give {_LEAST_FINGERPRINT} or more of its digits."
            )
        records.accounts.remove_certificate(found[0])


def list_accounts(site: Site) -> list[Account]:
    with site.reading() as records:
        return records.accounts.all()


def list_certificates(site: Site) -> list[tuple[Account, Certificate]]:
    with site.reading() as records:
        return records.accounts.certificates()


def audit_log(
    site: Site,
    limit: int,
    *,
    since: datetime | None = None,
    actor: str | None = None,
    subject: str | None = None,
) -> list[AuditEvent]:
    with site.reading() as records:
        return records.audit.latest(limit, since, actor, subject)


@contextmanager
def _changing(
    site: Site, name: str, action: str, detail: str = ""
) -> Iterator[tuple[Repositories, Account]]:
    with site.writing() as records:
        records.accounts.lock(name)
        known = {account.name: account for account in records.accounts.all()}
        if name not in known:
            raise InvalidSite(f'There is no user "{name}".{did_you_mean(name, known)}')
        if known[name].is_project and action in _NOT_FOR_PROJECTS:
            raise InvalidSite(
                f'"{name}" is a project, which nobody signs in to. Add members with `project join`.'
            )
        yield records, known[name]
        records.audit.add(site.operator, action, name, detail)
        records.commit()


def hash_password(password: str) -> str:
    if not password:
        raise InvalidSite("The password is empty. Give one; there is no default.")
    if is_token(password):
        raise InvalidSite("The password has the form of an access token. Pick another.")
    return HASHER.hash(password)
