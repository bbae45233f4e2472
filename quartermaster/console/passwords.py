"""The page on which a person changes their password."""

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form
from quartermaster.console.sessions import with_secret
from quartermaster.model.errors import NotAuthenticated, RateLimited
from quartermaster.services.accounts import passwords, sessions, tokens

pages = Blueprint("passwords", __name__)


@pages.route("/console/password", methods=["GET", "POST"])
def change() -> ResponseReturnValue:
    context, form = page_context(), Form({})
    if request.method == "POST" and _changed(form):
        return with_secret(redirect(url_for(".change", done="changed"), 303), _new_session())
    page = render_template(
        "password.html",
        form=form,
        why_not=passwords.why_unchangeable(context.site, context.account.person, context.now),
        shortest=passwords.SHORTEST_PASSWORD,
        tokens=len(tokens.list_tokens(context.site, context.account)),
    )
    return page, form.status


def _changed(form: Form) -> bool:
    # The form keeps none of the passwords, so that no page holds one.
    context, typed = page_context(), request.form
    new = typed.get("new-password", "")
    if new != typed.get("repeated-password", ""):
        form.mistakes["repeated-password"] = "This differs from the new password. Type both again."
        return False
    with form.blaming("new-password"):
        try:
            passwords.change_password(
                context.site,
                current_app.config["authenticator"],
                context.account.person,
                typed.get("current-password", ""),
                new,
                request.remote_addr or "unknown",
                context.now,
                revoke_tokens="revoke" in typed,
            )
        except (NotAuthenticated, RateLimited) as refusal:
            form.mistakes["current-password"] = str(refusal)
    return not form.mistakes


def _new_session() -> str:
    """Replace this browser's session, which ended with the others. It acts for the same tenant."""
    context = page_context()
    site, account = context.site, context.account
    secret = sessions.issue(site, account, "session", context.now)
    if account.may_write:
        sessions.choose_project(site, secret, account.person, account.name)
    return secret
