"""The pages on which a person makes, lists and revokes their access tokens."""

from functools import partial

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.cookies import get_cookie, set_cookie
from quartermaster.console.forms import Form
from quartermaster.formats.parsing.times import parse_length
from quartermaster.model.tokens import DEFAULT_LIFETIME
from quartermaster.services.accounts import tokens
from quartermaster.services.accounts.projects import projects_of

pages = Blueprint("tokens", __name__)

_DAYS = sorted({1, 7, 30, DEFAULT_LIFETIME.days, 365})
# Carries a new token to the next page, so that a reload makes no second one.
_NEW_COOKIE, _NEW_SECONDS = "token", 60


@pages.get("/console/tokens")
def list_() -> ResponseReturnValue:
    form = Form({}, expires=f"{DEFAULT_LIFETIME.days}d")
    response = current_app.make_response(_page(form, get_cookie(_NEW_COOKIE)))
    set_cookie(response, _NEW_COOKIE, "")
    return response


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
            response = redirect(url_for(".list_", done="made", name=name), 303)
            set_cookie(response, _NEW_COOKIE, made.token, _NEW_SECONDS)
            return response
    return _page(form)


@pages.route("/console/tokens/revoke", methods=["GET", "POST"])
def revoke() -> ResponseReturnValue:
    context, name = page_context(), request.values.get("name", "")
    if name not in [each.name for each in tokens.list_tokens(context.site, context.account)]:
        return redirect(url_for(".list_", done="gone"), 303)
    if request.method == "GET":
        return render_template("token_revoke.html", name=name)
    tokens.revoke_token(context.site, context.account, name, context.now)
    return redirect(url_for(".list_", done="revoked"), 303)


def _page(form: Form, secret: str = "") -> ResponseReturnValue:
    site, account = page_context().site, page_context().account
    projects = [(each.project, each.project) for each in projects_of(site, account.actor)]
    page = render_template(
        "tokens.html",
        form=form,
        made=tokens.token_with(site, account, secret) if secret else None,
        secret=secret,
        tokens=tokens.list_tokens(site, account),
        projects=[("", "Any of mine"), *projects],
        lifetimes=[(f"{days}d", f"{days} day{'s' * (days > 1)}") for days in _DAYS],
    )
    return page, form.status
