"""Which tenant a person acts for in one request, and with what rights."""

from contextlib import suppress
from dataclasses import replace

from quartermaster.model.accounts import Account, ProjectRole, Role
from quartermaster.model.errors import NotAllowed, did_you_mean
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

_HOW_TO_NAME = "Choose one in the console, with --project, or with ?project=NAME on the address."


def act_for(site: Site, person: Account, project: str | None = None, key: str = "") -> Account:
    """Return the caller for a person who has signed in. Raises NotAllowed.

    The tenant is the project that is named; or else the one that the credentials are bound to;
    or else the owner of the resource with this key, if the person acts for it; or else the
    person's default.
    """
    if person.bound_to and project not in (None, person.bound_to):
        raise NotAllowed(f'These credentials are good only for "{person.bound_to}".')
    project = project or person.bound_to
    if not (project or key or person.default_project):
        return _as_themselves(person)
    with site.reading() as records:
        if project:
            if caller := caller_for(records, person, project):
                return caller
            own = [each.project for each in records.memberships.of_user(person.name)]
            raise NotAllowed(
                f'You are not a member of a project "{project[:80]}".'
                + (did_you_mean(project[:80], own) or " Ask its manager or the site's operator.")
            )
        if key and (caller := _as_owner(records, person, key)):
            return caller
        return _by_default(records, person)


def act_in_session(records: Repositories, person: Account, chosen: str | None, key: str) -> Account:
    """Return a page's caller. It only reads if the chosen project is closed to the person."""
    with suppress(NotAllowed):
        if key and (caller := _as_owner(records, person, key)):
            return caller
        if chosen is None:
            return _by_default(records, person)
        if caller := caller_for(records, person, chosen):
            return caller
    return _reading_only(person, "You can no longer act for that project. Choose another.")


def note_subscriber(records: Repositories, caller: Account, subscription: str) -> None:
    """Have a member's subscription end when they leave. Call it under the tenant's lock."""
    if caller.name != caller.actor:
        if records.memberships.get(caller.name, caller.actor) is None:
            raise NotAllowed(f'You have left "{caller.name}".')
        records.memberships.add_subscription(subscription, caller.actor)


def caller_for(records: Repositories, person: Account, tenant: str) -> Account | None:
    """Return the person as a caller for this tenant, or None if they are not its member."""
    if tenant == person.name:
        return _as_themselves(person)
    membership = records.memberships.get(tenant, person.name)
    if membership is None or (project := records.accounts.get(tenant)) is None:
        return None
    if project.disabled:
        raise NotAllowed(f'The project "{tenant}" is disabled. Ask the site\'s operator.')
    viewing = f'You are a viewer of "{tenant}", and can only read. Ask its manager for more.'
    return replace(
        person,
        name=tenant,
        # Nobody becomes an operator by joining an account.
        role=Role.BROKER if project.role is Role.BROKER else Role.TENANT,
        is_project=project.is_project,
        access=membership.role.at_most(person.access),
        member=person,
        why_read_only=viewing if person.may_write else person.why_read_only,
    )


def _as_owner(records: Repositories, person: Account, key: str) -> Account | None:
    if not (person.default_project or records.memberships.of_user(person.name)):
        return None
    owner = records.memberships.tenant_at(key)
    caller = caller_for(records, person, owner) if owner else None
    # An operator who also views a project keeps an operator's rights over its agreements.
    if person.role is Role.OPERATOR and not (caller and caller.may_write):
        return None
    return caller


def _by_default(records: Repositories, person: Account) -> Account:
    if (default := person.default_project) is None or person.role is Role.OPERATOR:
        return _as_themselves(person)
    try:
        if caller := caller_for(records, person, default):
            return caller
        why = f'You have left "{default}", which was your default project.'
    except NotAllowed:
        why = f'Your default project "{default}" is disabled.'
    # What was meant for that project must not be booked on another account.
    return _reading_only(person, f"{why} {_HOW_TO_NAME}")


def _as_themselves(person: Account) -> Account:
    if person.projects_only and person.role is Role.TENANT:
        return _reading_only(person, f"You can book only for a project. {_HOW_TO_NAME}")
    return person


def _reading_only(person: Account, why: str) -> Account:
    """Return a caller that reads the person's own account. Its `person` keeps their rights."""
    return replace(person, access=ProjectRole.VIEWER, member=person, why_read_only=why)
