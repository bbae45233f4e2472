"""Commands for projects: for the operator, and over SOAP for a project's manager."""

from datetime import UTC, datetime
from typing import Annotated

from typer import Argument, Option

from quartermaster.cli.access import is_operator, open_site
from quartermaster.cli.login import Login
from quartermaster.cli.options import Data, Database, Json
from quartermaster.cli.output import print_json, print_result, print_table
from quartermaster.model.accounts import Project, ProjectRole

ProjectArgument = Annotated[str, Argument(metavar="PROJECT", help="The project.")]
Member = Annotated[str, Argument(metavar="USER", help="The member's user name.")]
_ROLES = "A viewer reads; a member (the default) also books; a manager also manages members."


def add(
    name: Annotated[str, Argument(help="The project's name.")],
    login: Login,
    convert: Annotated[
        bool, Option("--convert", help="Make the user of that name a project, with all it owns.")
    ] = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Add a project: a tenant that nobody signs in to, and that its members act for."""
    if is_operator(data, database, login.url):
        from quartermaster.services.accounts.projects import add_project

        with open_site(data, database, create=not convert) as site:
            add_project(site, name, datetime.now(UTC), convert=convert)
    else:
        with login.connect() as client:
            client.add_project(name, convert=convert)
    text = f"Added the project {name}. Give it members with `project join {name} USER`."
    print_result({"name": name}, text, as_json)


def join(
    name: ProjectArgument,
    member: Member,
    login: Login,
    role: Annotated[ProjectRole | None, Option(case_sensitive=False, help=_ROLES)] = None,
    default: Annotated[
        bool, Option("--default", help="The user acts for it when they name no project.")
    ] = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Add a member to a project or a tenant's account, or change a member's role."""
    if is_operator(data, database, login.url):
        from quartermaster.services.accounts import projects

        with open_site(data, database) as site:
            projects.join(site, name, member, role, datetime.now(UTC), make_default=default)
            found = projects.list_projects(site)
    else:
        with login.connect() as client:
            client.join_project(name, member, role, default=default)
            found = client.projects()
    if name == member:
        result = {"project": name, "user": member, "default": True}
        print_result(result, f"{member} acts for their own account by default.", as_json)
        return
    project = next(each for each in found if each.name == name)
    held = next(each.role for each in project.members if each.user == member)
    is_default = member in project.default_of
    how = "by default" if is_default else f"with --project {name}"
    print_result(
        {"project": name, "user": member, "role": held, "default": is_default},
        f"{member} is a {held} of {name}, and acts for it {how}.",
        as_json,
    )


def leave(
    name: ProjectArgument,
    member: Member,
    login: Login,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Remove a member. What they booked stays the project's."""
    if is_operator(data, database, login.url):
        from quartermaster.services.accounts import projects

        with open_site(data, database) as site:
            projects.leave(site, name, member, datetime.now(UTC))
    else:
        with login.connect() as client:
            client.leave_project(name, member)
    print_result({"project": name, "user": member}, f"{member} has left {name}.", as_json)


def list_(
    login: Login, data: Data = None, database: Database = None, as_json: Json = False
) -> None:
    """List your projects and their members. An operator sees all."""
    if is_operator(data, database, login.url):
        from quartermaster.services.accounts.projects import list_projects

        with open_site(data, database) as site:
            found = list_projects(site)
    else:
        with login.connect() as client:
            found = client.projects()
    if as_json:
        print_json([{"name": each.name, "members": _members(each)} for each in found])
        return
    rows = [
        [p.name, m.user, m.role, "yes" if m.user in p.default_of else "", m.source]
        for p in found
        for m in p.members
    ]
    rows += [[p.name, "(no members)", "", "", ""] for p in found if not p.members]
    print_table(["Project", "User", "Role", "Default", "From"], sorted(rows), empty="No projects.")


def _members(project: Project) -> list[dict[str, object]]:
    return [
        {
            "user": m.user,
            "role": m.role,
            "default": m.user in project.default_of,
            "source": m.source,
        }
        for m in project.members
    ]
