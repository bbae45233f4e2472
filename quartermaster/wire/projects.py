"""The header that names a project, and the messages that list and change projects."""

from collections.abc import Iterable

from quartermaster.model.accounts import Membership, MembershipSource, Project, ProjectRole
from quartermaster.wire.elements import Element, add, new, text_of
from quartermaster.wire.namespaces import QMB

PROJECT_HEADER = QMB("Project")
LIST, ADD, JOIN, LEAVE = map(QMB, ("ListProjects", "AddProject", "JoinProject", "LeaveProject"))


def write_request(tag: str, **fields: str | bool | None) -> Element:
    """Write a request with these children, except those that are None or False."""
    message = new(tag)
    for name, value in fields.items():
        if value not in (None, False):
            add(message, QMB(name), "true" if value is True else str(value))
    return message


def read_flag(element: Element, name: str) -> bool:
    return element.findtext(QMB(name), "").strip() in ("true", "1")


def write_projects(projects: Iterable[Project]) -> Element:
    reply = new(f"{LIST}Response")
    for project in projects:
        element = add(reply, QMB("ProjectSummary"))
        add(element, QMB("name"), project.name)
        for membership in project.members:
            member = add(element, QMB("Member"))
            add(member, QMB("user"), membership.user)
            add(member, QMB("role"), membership.role.value)
            add(member, QMB("source"), membership.source.value)
            add(member, QMB("isDefault"), str(membership.user in project.default_of).lower())
    return reply


def read_projects(reply: Element) -> list[Project]:
    return list(map(_read_project, reply.iterfind(QMB("ProjectSummary"))))


def _read_project(element: Element) -> Project:
    name, members = text_of(element, QMB("name")), element.findall(QMB("Member"))
    return Project(
        name,
        tuple(
            Membership(
                name,
                text_of(member, QMB("user")),
                ProjectRole(text_of(member, QMB("role"))),
                MembershipSource(text_of(member, QMB("source"))),
            )
            for member in members
        ),
        frozenset(text_of(each, QMB("user")) for each in members if read_flag(each, "isDefault")),
    )
