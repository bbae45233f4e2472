"""The agreement factory's operations on projects and their members."""

from quartermaster.model.accounts import ProjectRole
from quartermaster.server.ports.calls import Call, Needs, Operation
from quartermaster.server.ports.changes import changing, empty_reply
from quartermaster.services.accounts import projects
from quartermaster.wire.elements import Element, text_of
from quartermaster.wire.namespaces import QMB
from quartermaster.wire.projects import ADD, JOIN, LEAVE, LIST, read_flag, write_projects


def _list(call: Call) -> Element:
    return write_projects(projects.list_projects(call.site, call.caller))


def _add(call: Call) -> None:
    name, convert = text_of(call.message, QMB("project")), read_flag(call.message, "convert")
    projects.add_project(call.site, name, call.now, call.caller, convert=convert)


def _join(call: Call) -> None:
    role = call.message.findtext(QMB("role"))
    projects.join(
        call.site,
        *_project_and_user(call),
        ProjectRole(role) if role else None,
        call.now,
        call.caller,
        make_default=read_flag(call.message, "makeDefault"),
    )


def _leave(call: Call) -> None:
    projects.leave(call.site, *_project_and_user(call), call.now, call.caller)


def _project_and_user(call: Call) -> tuple[str, str]:
    return text_of(call.message, QMB("project")), text_of(call.message, QMB("user"))


OPERATIONS = (
    Operation(LIST, _list, Needs.READ),
    *(
        changing(tag, run, empty_reply(f"{tag}Response"), Needs.SIGN_IN)
        for tag, run in ((ADD, _add), (JOIN, _join), (LEAVE, _leave))
    ),
)
