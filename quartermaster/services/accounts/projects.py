"""Projects and their members.

`by` is the caller who asks for a change, or None for an operator at the site's database.
"""

from collections.abc import Mapping
from datetime import datetime

from quartermaster.model.accounts import (
    Account,
    Membership,
    MembershipSource,
    Project,
    ProjectRole,
    Role,
)
from quartermaster.model.errors import InvalidRequest, NotAllowed, ResourceUnknown, did_you_mean
from quartermaster.services.accounts.callers import caller_for
from quartermaster.services.repeats import record_reply
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

_NOT_THEIR_DEFAULT = "Only the user or an operator can choose a user's default project."


def add_project(
    site: Site, name: str, now: datetime, by: Account | None = None, *, convert: bool = False
) -> None:
    """Add a project. With `convert`, a user becomes one: it keeps all but its ways to sign in."""
    if by is not None and not _is_operator(by.person):
        raise NotAllowed("Only an operator can add a project.")
    actor = by.actor if by else site.operator
    with site.writing() as records:
        records.accounts.lock(name)
        if (existing := records.accounts.get(name)) is None and not convert:
            create_project(records, actor, name, now)
        elif existing is not None and existing.is_project:
            raise InvalidRequest(f'The project "{name}" exists. Pick another name.')
        elif convert:
            _convert(records, actor, _account(records, name, "user"), now)
        else:
            raise InvalidRequest(
                f'"{name}" is a user. Give it members with `project join`, or add --convert to '
                "make it a project that nobody signs in to."
            )
        follow_site_file(records, actor, now)
        record_reply(records)
        records.commit()


def join(
    site: Site,
    project: str,
    user: str,
    role: ProjectRole | None,
    now: datetime,
    by: Account | None = None,
    *,
    make_default: bool = False,
) -> None:
    """Add a member, or change one's role. No `role` keeps a member's, and is member otherwise.

    A manager never changes the user's default project. With `make_default`, the user's own name
    as the project makes their own account the default again.
    """
    if make_default and project == user and role is None:
        _clear_default(site, user, now, by)
        return
    with site.writing() as records:
        _lock(records, project, user)
        before = records.memberships.get(project, user)
        is_own = by is not None and by.actor == user and _is_unrestricted(by.person)
        # Choosing one's own default takes no manager.
        if not (is_own and before and make_default and role is None):
            _check_manages(records, by, project)
        if make_default and by and not (is_own or _is_operator(by.person)):
            raise NotAllowed(_NOT_THEIR_DEFAULT)
        tenant = _account(records, project, "project", suggest=by is None)
        person = _account(records, user, "user", suggest=by is None)
        if person.is_project or user == project:
            raise InvalidRequest(f'"{user}" cannot be a member of "{project}". Name another user.')
        if tenant.role is Role.OPERATOR or tenant.projects_only:
            raise InvalidRequest(f'"{project}" is no tenant, so it cannot have members.')
        actor = by.actor if by else site.operator
        if role or not before:
            if before:
                _check_a_manager_stays(records, by, before, role)
            membership = Membership(project, user, role or ProjectRole.MEMBER)
            is_operator = by is None or _is_operator(by.person)
            put_member(records, actor, membership, now, may_become_default=is_operator)
        if make_default:
            records.accounts.set_default_project(user, project)
            records.audit.add(actor, "project.default", project, user, now)
        record_reply(records)
        records.commit()


def _clear_default(site: Site, user: str, now: datetime, by: Account | None) -> None:
    if by and not (_is_unrestricted(by.person) if by.actor == user else _is_operator(by.person)):
        raise NotAllowed(_NOT_THEIR_DEFAULT)
    with site.writing() as records:
        _lock(records, user)
        if _account(records, user, "user", suggest=by is None).is_project:
            raise InvalidRequest(f'"{user}" is a project. Name a user.')
        records.accounts.set_default_project(user, None)
        records.audit.add(by.actor if by else site.operator, "project.default", user, user, now)
        record_reply(records)
        records.commit()


def leave(site: Site, project: str, user: str, now: datetime, by: Account | None = None) -> None:
    """Remove a member. Anyone may remove themselves."""
    with site.writing() as records:
        _lock(records, project, user)
        if not (by and by.actor == user and _is_unrestricted(by.person)):
            _check_manages(records, by, project)
        if (membership := records.memberships.get(project, user)) is None:
            raise InvalidRequest(
                f'"{user[:80]}" is not a member of "{project[:80]}". `project list` shows who is.'
            )
        if membership.source is MembershipSource.SITE_FILE:
            raise InvalidRequest(
                f'The site file makes "{user}" a member of "{project}". The operator can remove '
                f"tenants.{user}.member_of there."
            )
        _check_a_manager_stays(records, by, membership, None)
        remove_member(records, by.actor if by else site.operator, project, user, now)
        record_reply(records)
        records.commit()


def list_projects(site: Site, by: Account | None = None) -> list[Project]:
    """Return the caller's projects with their members, or every project for an operator."""
    with site.reading() as records:
        accounts, memberships = records.accounts.all(), records.memberships.all()
    members: dict[str, list[Membership]] = {a.name: [] for a in accounts if a.is_project}
    for membership in memberships:
        members.setdefault(membership.project, []).append(membership)
    names = set(members)
    if by and by.person.role is not Role.OPERATOR:
        names &= {by.actor, *(each.project for each in memberships if each.user == by.actor)}
    if by and by.bound_to:
        names &= {by.bound_to}
    defaults = {account.name: account.default_project for account in accounts}
    return [
        Project(
            name,
            tuple(members[name]),
            frozenset(each.user for each in members[name] if defaults.get(each.user) == name),
        )
        for name in sorted(names)
    ]


def read_project(site: Site, by: Account, name: str) -> tuple[Project, bool]:
    """Return a project, and whether the caller may change its members.

    To anyone but its members and operators, it looks like one that does not exist.
    """
    project = next((each for each in list_projects(site, by) if each.name == name), None)
    if project is None:
        raise ResourceUnknown(f'You are not a member of a project "{name[:80]}".')
    with site.reading() as records:
        if by.person.role is not Role.OPERATOR:
            # Refuses a project that is disabled.
            caller_for(records, by.person, name)
        try:
            _check_manages(records, by, name)
        except NotAllowed:
            return project, False
    return project, True


def projects_of(site: Site, user: str) -> list[Membership]:
    with site.reading() as records:
        return records.memberships.of_user(user)


def create_project(records: Repositories, actor: str, name: str, now: datetime) -> None:
    records.accounts.add(Account(name, is_project=True), None)
    records.audit.add(actor, "project.add", name, at=now)


def put_member(
    records: Repositories,
    actor: str,
    membership: Membership,
    now: datetime,
    *,
    may_become_default: bool,
) -> None:
    """Store a membership. A first project may become the default of a user who is no tenant yet."""
    project, user = membership.project, membership.user
    _lock(records, project, user)
    if (before := records.memberships.get(project, user)) == membership:
        return
    person = _account(records, user, "user")
    if may_become_default and before is None and _needs_default(records, person):
        records.accounts.set_default_project(user, project)
    records.memberships.put(membership)
    records.audit.add(actor, "project.join", project, f"{user} as {membership.role}", now)


def remove_member(
    records: Repositories, actor: str, project: str, user: str, now: datetime
) -> None:
    """Remove a membership, with the user's feed, tokens and subscriptions for the project."""
    _lock(records, project, user)
    records.memberships.remove(project, user)
    records.sessions.remove_feed(user, project)
    records.tokens.remove_all(user, project)
    end_subscriptions(records, project, user, now)
    records.audit.add(actor, "project.leave", project, user, now)


def end_subscriptions(records: Repositories, project: str, user: str, now: datetime) -> None:
    for key in records.memberships.subscriptions_of(project, user):
        records.subscriptions.cancel(key, now)
        records.outbox.remove_all_for(key)


def sync_memberships(
    records: Repositories,
    actor: str,
    user: str,
    roles: Mapping[str, ProjectRole],
    source: MembershipSource,
    now: datetime,
) -> None:
    """Make these, by project, the user's memberships from one source. Others stay as they are."""
    held = {each.project: each for each in records.memberships.of_user(user)}
    _lock(records, user, *held, *roles)
    for project, membership in held.items():
        if membership.source is source and project not in roles:
            remove_member(records, actor, project, user, now)
    for project, role in sorted(roles.items()):
        if project not in held or held[project].source is source:
            # The operator set up both sources.
            membership = Membership(project, user, role, source)
            put_member(records, actor, membership, now, may_become_default=True)


def follow_site_file(records: Repositories, actor: str, now: datetime) -> None:
    """Make each user a member of the project that its member_of names, and of no former one."""
    sharing, source = records.settings.get().sharing, MembershipSource.SITE_FILE
    listed = {each.user for each in records.memberships.all() if each.source is source}
    accounts = records.accounts.all() if listed or sharing.members else []
    paths = {a.name: sharing.members.get(a.name, a.name) for a in accounts if a.is_project}
    # A project is the group or organisation that has its name.
    groups = {path: name for name, path in paths.items() if path.rpartition("/")[2] == name}
    for user in (account.name for account in accounts if not account.is_project):
        project = groups.get(sharing.members.get(user, ""))
        if project or user in listed:
            roles = {project: ProjectRole.MEMBER} if project else {}
            sync_memberships(records, actor, user, roles, source, now)


def _convert(records: Repositories, actor: str, account: Account, now: datetime) -> None:
    name = account.name
    if account.role is Role.OPERATOR or account.projects_only:
        raise InvalidRequest(f'"{name}" is no tenant, so it cannot become a project.')
    for membership in records.memberships.of_user(name):
        remove_member(records, actor, membership.project, name, now)
    records.accounts.make_project(name)
    records.sessions.remove_all(name, "session")
    records.sessions.remove_all(name, "feed")
    records.tokens.remove_all(name)
    records.audit.add(actor, "project.add", name, "converted from a user", now)


def _needs_default(records: Repositories, person: Account) -> bool:
    name = person.name
    if person.role is not Role.TENANT:
        return False
    if person.default_project:
        return records.memberships.get(person.default_project, name) is None
    settings = records.settings.get()
    is_tenant = (
        name in settings.sharing.members
        or name in settings.priorities
        or settings.sharing.rules_for(name)
        or records.memberships.has_booked_or_paid(name)
        or records.memberships.of_project(name)
    )
    return person.projects_only or not is_tenant


def _check_manages(records: Repositories, by: Account | None, project: str) -> None:
    if by is None or _is_operator(person := by.person):
        return
    person.check_may_write()
    caller = caller_for(records, person, project) if by.bound_to in (None, project) else None
    # An operator gives a user's own account its first member.
    is_shared = project != person.name or records.memberships.of_project(project)
    if not (caller and caller.access is ProjectRole.MANAGER and is_shared):
        raise NotAllowed(
            f'Only a manager of "{project[:80]}" or an operator can change its members.'
        )


def _check_a_manager_stays(
    records: Repositories, by: Account | None, before: Membership, role: ProjectRole | None
) -> None:
    if by is None or _is_operator(by.person) or role is ProjectRole.MANAGER:
        return
    members = records.memberships.of_project(before.project)
    is_last = [each for each in members if each.role is ProjectRole.MANAGER] == [before]
    if is_last and _account(records, before.project, "project").is_project:
        raise InvalidRequest(
            f'"{before.user}" is the only manager of "{before.project}". Make another one first.'
        )


def _is_unrestricted(person: Account) -> bool:
    return person.may_write and person.bound_to is None


def _is_operator(person: Account) -> bool:
    return person.role is Role.OPERATOR and _is_unrestricted(person)


def _account(records: Repositories, name: str, kind: str, *, suggest: bool = False) -> Account:
    if account := records.accounts.get(name):
        return account
    known = [each.name for each in records.accounts.all()] if suggest else []
    raise InvalidRequest(f'There is no {kind} "{name[:80]}".{did_you_mean(name[:80], known)}')


def _lock(records: Repositories, *names: str) -> None:
    for name in sorted(filter(str.isprintable, set(names))):
        records.accounts.lock(name)
