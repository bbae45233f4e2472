"""Accounts and memberships that follow an OpenID Connect provider."""

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import count

from quartermaster.model.accounts import Account, MembershipSource, Role, account_name
from quartermaster.model.errors import InvalidSite, NotAllowed
from quartermaster.model.log_events import LogEvent
from quartermaster.model.oidc import Identity, OidcSetup
from quartermaster.services.accounts.projects import create_project, sync_memberships
from quartermaster.services.notifications.contacts import offer_address
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

log = logging.getLogger(__name__)

# In the audit log. No account can have this name.
_ACTOR = "oidc:provider"
_RETRIES = 4
# Leaves room for a number.
_LONGEST_STEM = 56
_NO_GROUP = "You are in no group that may use this site. Ask your group's lead or the operator."


def sign_on(site: Site, identity: Identity, now: datetime) -> Account:
    """Return the identity's account, made if it is new, with the rights that its groups give."""
    for _ in range(_RETRIES):
        # Another sign-in made the same account or project at the same moment.
        with suppress(InvalidSite):
            return _sign_on(site, identity, now)
    return _sign_on(site, identity, now)


def _sign_on(site: Site, identity: Identity, now: datetime) -> Account:
    with site.writing() as records:
        setup = records.settings.get().oidc
        if setup is None or setup.issuer != identity.issuer:
            raise NotAllowed("The site no longer uses this sign-in provider.")
        name = _linked_name(records, setup, identity, now)
        _follow_groups(records, setup, identity, name, now)
        account = _follow_operators(records, setup, identity, name, now)
        if identity.verified_email:
            offer_address(records, name, identity.verified_email)
        has_rights = account.role is not Role.TENANT or bool(records.memberships.of_user(name))
        # What was lost stays lost, even if the person is then refused.
        records.commit()
    if not (has_rights or setup.admits(identity.groups)):
        raise NotAllowed(_NO_GROUP)
    return account


def _linked_name(records: Repositories, setup: OidcSetup, identity: Identity, now: datetime) -> str:
    """Return the name of the identity's account, and first make one if there is none."""
    # Read before the link, so that two first sign-ins of one person clash on the name.
    accounts = {account.name: account for account in records.accounts.all()}
    if link := records.oidc_subjects.get(identity.issuer, identity.subject):
        known = records.accounts.get(link.account)
        if known is None or known.disabled or known.is_project:
            raise NotAllowed("Your account at this site is disabled. Ask the site's operator.")
        return link.account
    if not setup.admits(identity.groups):
        reason = f"The site file names none of these groups: {sorted(identity.groups)}"
        log.warning(LogEvent("oidc_refused", message=reason[:500]))
        raise NotAllowed(_NO_GROUP)
    settings = records.settings.get()
    # What the site file gives to a name was not meant for whoever picks that name.
    reserved = {*setup.projects, *settings.priorities, *settings.sharing.members}
    name = _free_name(identity.preferred_name, {each.lower() for each in {*accounts, *reserved}})
    records.accounts.add(Account(name, projects_only=True), None)
    records.oidc_subjects.add(identity.issuer, identity.subject, name)
    records.audit.add(_ACTOR, "user.add", name, f"{identity.subject} at {identity.issuer}", now)
    return name


def _free_name(preferred: str, taken: set[str]) -> str:
    stem = account_name(preferred)
    names = (f"{stem[:_LONGEST_STEM]}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name.lower() not in taken)


def _follow_groups(
    records: Repositories, setup: OidcSetup, identity: Identity, name: str, now: datetime
) -> None:
    roles = setup.roles_of(identity.groups)
    for project in sorted(roles):
        if (existing := records.accounts.get(project)) is None:
            create_project(records, _ACTOR, project, now)
        elif not existing.is_project:
            log.warning(LogEvent("oidc_project_skipped", project=project))
            del roles[project]
    sync_memberships(records, _ACTOR, name, roles, MembershipSource.PROVIDER, now)


def _follow_operators(
    records: Repositories, setup: OidcSetup, identity: Identity, name: str, now: datetime
) -> Account:
    """Give or take the operator's role. One that was given by hand stays."""
    records.accounts.lock(name)
    account = records.accounts.get(name)
    link = records.oidc_subjects.get(identity.issuer, identity.subject)
    assert account is not None
    assert link is not None
    role, is_operator = account.role, account.role is Role.OPERATOR
    if setup.makes_operator(identity.groups):
        if not is_operator:
            records.oidc_subjects.set_former_role(name, role.value)
            role = Role.OPERATOR
    elif link.former_role:
        records.oidc_subjects.set_former_role(name, None)
        role = Role(link.former_role) if is_operator else role
    if role is not account.role:
        records.accounts.put(account := replace(account, role=role))
        records.audit.add(_ACTOR, "user.role", name, role, now)
    return account
