"""The page on which a person makes, lists and revokes their access tokens."""

from functools import partial

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form
from quartermaster.formats.parsing.times import parse_length
from quartermaster.model.tokens import DEFAULT_LIFETIME, NewToken
from quartermaster.services.accounts import tokens
from quartermaster.services.accounts.projects import projects_of

pages = Blueprint("tokens", __name__)

_DEFAULTS = {"expires": f"{DEFAULT_LIFETIME.days}d"}


@pages.get("/console/tokens")
def list_() -> ResponseReturnValue:
    return _page(Form({}, **_DEFAULTS))


@pages.post("/console/tokens")
def create() -> ResponseReturnValue:
    context, form = page_context(), Form(request.form)
    name = form.required("name", str)
    lifetime = form.optional("expires", partial(parse_length, field="The length"))
    if name and not form.mistakes:
        with form.blaming():
            made = tokens.create_token(
                context.site,
                context.account,
                name,
                context.now,
                read_only=form.typed.get("access", "write") != "write",
                lifetime=lifetime,
                project=form.optional("project", str),
            )
            return _page(Form({}, **_DEFAULTS), made)
    return _page(form)


@pages.post("/console/tokens/revoke")
def revoke() -> ResponseReturnValue:
    context = page_context()
    tokens.revoke_token(context.site, context.account, request.form.get("name", ""), context.now)
    return redirect(url_for(".list_"), 303)


def _page(form: Form, made: NewToken | None = None) -> ResponseReturnValue:
    site, account = page_context().site, page_context().account
    projects = [(each.project, each.project) for each in projects_of(site, account.actor)]
    page = render_template(
        "tokens.html",
        form=form,
        made=made,
        person=account.actor,
        tokens=tokens.list_tokens(site, account),
        projects=[("", "Any of mine"), *projects],
    )
    return page, form.status
