"""The list of projects, and each project's members, quotas, agreements and money."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console import statements
from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, page_of
from quartermaster.model.accounts import Account, Membership, Project, ProjectRole
from quartermaster.model.errors import InvalidRequest, NotAllowed
from quartermaster.services.accounts import projects
from quartermaster.services.agreements.history import terms_of_listed
from quartermaster.services.agreements.queries import list_agreements

pages = Blueprint("projects", __name__)


@pages.get("/console/projects")
def list_() -> ResponseReturnValue:
    return _list_page(Form({}))


@pages.post("/console/projects")
def add() -> ResponseReturnValue:
    context, form = page_context(), Form(request.form)
    if name := form.required("name", str):
        with _blaming(form, "name"):
            projects.add_project(context.site, name, context.now, context.account)
            return redirect(url_for(".show", name=name, done="made"), 303)
    return _list_page(form)


@pages.post("/console/default-project")
def choose_default() -> ResponseReturnValue:
    context, name = page_context(), request.form.get("project", "")
    by = context.account
    if name != by.actor:
        _member(_read(name)[0], by.actor)
    projects.join(context.site, name, by.actor, None, context.now, by, make_default=True)
    return redirect(url_for(".list_", done="default"), 303)


@pages.get("/console/projects/<name>")
def show(name: str) -> ResponseReturnValue:
    return _project_page(name, Form({}, role=ProjectRole.MEMBER))


@pages.get("/console/projects/<name>/statement")
def statement(name: str) -> ResponseReturnValue:
    _read(name)
    return statements.statement_page(
        name, url_for(".download", name=name), url_for(".show", name=name)
    )


@pages.get("/console/projects/<name>/statement.csv")
def download(name: str) -> ResponseReturnValue:
    _read(name)
    return statements.statement_file(name)


@pages.post("/console/projects/<name>/members")
def add_member(name: str) -> ResponseReturnValue:
    context, form, (project, _) = page_context(), Form(request.form), _read(name)
    user, role = form.required("user", str), form.required("role", _role)
    if user and role:
        with _blaming(form, "user"):
            if any(each.user == user for each in project.members):
                raise InvalidRequest(f"{user} is a member already. Change their role in the list.")
            projects.join(context.site, name, user, role, context.now, context.account)
            return redirect(url_for(".show", name=name, done="added"), 303)
    return _project_page(name, form)


@pages.post("/console/projects/<name>/role")
def change_role(name: str) -> ResponseReturnValue:
    context, form = page_context(), Form({}, role=ProjectRole.MEMBER)
    member = _member(_read(name)[0], request.form.get("member", ""))
    with _blaming(form):
        role = _role(request.form.get("role", ""))
        projects.join(context.site, name, member.user, role, context.now, context.account)
        return redirect(url_for(".show", name=name, done="role"), 303)
    return _project_page(name, form)


@pages.route("/console/projects/<name>/leave", methods=["GET", "POST"])
def leave(name: str) -> ResponseReturnValue:
    context, form, user = page_context(), Form({}), request.args.get("member", "")
    if request.method == "GET":
        # Back leads here after the member has gone.
        known = {each.name: each for each in projects.list_projects(context.site, context.account)}
        if name not in known:
            return redirect(url_for(".list_"), 303)
        if user not in _users(known[name]):
            return redirect(url_for(".show", name=name), 303)
    project, _ = _read(name)
    member = _member(project, user)
    is_self = member.user == context.account.actor
    if request.method == "POST":
        with _blaming(form):
            projects.leave(context.site, name, member.user, context.now, context.account)
            if is_self:
                return redirect(url_for(".list_", done="left"), 303)
            return redirect(url_for(".show", name=name, done="removed"), 303)
    page = render_template(
        "project_leave.html", project=project, member=member, is_self=is_self, form=form
    )
    return page, form.status


def _list_page(form: Form) -> ResponseReturnValue:
    context, sought = page_context(), request.args.get("find", "").strip()
    person = context.account.person
    every = projects.list_projects(context.site, context.account)
    found = [
        project
        for project in every
        if sought.casefold() in " ".join([project.name, *_users(project)]).casefold()
    ]
    own = [project.name for project in every if person.name in _users(project)]
    page = render_template(
        "projects.html",
        form=form,
        search=Form(request.args),
        sought=sought,
        page=page_of(found),
        own=own,
        person=person,
    )
    return page, form.status


def _project_page(name: str, form: Form) -> ResponseReturnValue:
    context, (project, may_manage) = page_context(), _read(name)
    is_member = context.account.actor in (name, *_users(project))
    agreements = list_agreements(context.site, Account(name), context.now)
    agreements.sort(key=lambda each: (not each.degraded, not each.state.holds_capacity, each.start))
    listed = page_of(agreements)
    page = render_template(
        "project.html",
        project=project,
        may_manage=may_manage,
        is_member=is_member,
        form=form,
        page=listed,
        terms_by_key=terms_of_listed(context.site, listed.rows),
        count=sum(each.state.holds_capacity for each in agreements),
        **statements.holdings(name, is_member=is_member),
    )
    return page, form.status


@contextmanager
def _blaming(form: Form, field: str = "") -> Iterator[None]:
    """Show a refusal in the form, unless the viewer has no right to that form."""
    with form.blaming(field):
        try:
            yield
        except NotAllowed as refusal:
            abort(403, str(refusal))


def _read(name: str) -> tuple[Project, bool]:
    return projects.read_project(page_context().site, page_context().account, name)


def _users(project: Project) -> list[str]:
    return [each.user for each in project.members]


def _member(project: Project, user: str) -> Membership:
    if user not in (users := _users(project)):
        abort(404, f"That person is not a member of {project.name}, or has left it.")
    return project.members[users.index(user)]


def _role(text: str) -> ProjectRole:
    if text not in list(ProjectRole):
        raise InvalidRequest("Pick a role from the list.")
    return ProjectRole(text)
