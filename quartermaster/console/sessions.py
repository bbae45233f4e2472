"""Sessions, the guard against forged requests, and the viewer's time zone."""

import hashlib
import hmac
from contextlib import suppress
from zoneinfo import ZoneInfo

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from quartermaster.console import kept_forms
from quartermaster.console.context import PageContext
from quartermaster.console.cookies import get_cookie, set_cookie
from quartermaster.console.forms import FORM_ID, Form, allow_upload
from quartermaster.model.accounts import Account
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.zone_names import check_zone
from quartermaster.services.accounts import sessions

pages = Blueprint("signing_in", __name__)

# These need no session. A feed's address holds a secret of its own.
OPEN_PAGES = {
    "static",
    "signing_in.front_page",
    "signing_in.sign_in",
    "oidc.start",
    "oidc.callback",
    "calendars.feed",
}
# These change only what is the person's own. Any other POST needs the right to write.
PERSONAL_PAGES = {
    "notices.settings",
    "passwords.change",
    "projects.add",
    "projects.choose_default",
    "projects.add_member",
    "projects.change_role",
    "projects.leave",
    "tokens.create",
    "tokens.revoke",
    "signing_in.sign_in",
    "signing_in.sign_out",
    "signing_in.choose_project",
    "calendars.replace_feed",
}
# console.js sets this one from the browser's own zone.
_ZONE_COOKIE = "zone"


@pages.before_app_request
def _begin_visit() -> ResponseReturnValue | None:
    g.site, g.now = current_app.config["site"], current_app.config["clock"]()
    g.secret, g.zone = get_cookie("session"), _zone()
    if request.endpoint in (None, "static"):
        return None
    key = (request.view_args or {}).get("key", "") if request.blueprint == "agreements" else ""
    account = sessions.holder(g.site, g.secret, "session", g.now, key) if g.secret else None
    if account:
        allow_upload()
    sent, _, sent_for = request.form.get("csrf", "").partition(".")
    if request.method == "POST":
        _check_sender(sent, account)
    if account:
        request.environ["quartermaster.account"] = account.actor
        current_app.config["authenticator"].pace(account.person)
        g.visit = PageContext(g.site, account, g.now, g.zone)
        if request.method == "POST" and request.endpoint not in PERSONAL_PAGES:
            account.check_may_write()
            # Another tab may have chosen another project since the form was shown.
            if (sent_for or account.actor) != account.name:
                abort(409, f"You now act for {account.name}. Go back, reload and resend.")
    elif request.endpoint == "pools.overview":
        return sign_in()
    elif request.endpoint not in OPEN_PAGES:
        if request.method == "POST" and request.endpoint == "passwords.change":
            # A first click may have ended the session, so "nothing was done" could be untrue.
            return redirect(url_for("signing_in.sign_in", next="/console/password?sent=1"), 303)
        if request.form.get(FORM_ID):
            return kept_forms.keep(sent_for)
        back = request.full_path.rstrip("?") if request.method == "GET" else None
        return redirect(url_for("signing_in.sign_in", next=back), 303)
    return None


def _check_sender(token: str, account: Account | None) -> None:
    """Refuse a form that is not from one of our pages, as shown to this person."""
    if g.secret and hmac.compare_digest(token.encode(), _token().encode()):
        return
    # The token of a tab from an earlier session proves nothing, but the browser's word does.
    if relation := request.headers.get("Sec-Fetch-Site"):
        is_ours = relation == "same-origin"
    else:
        is_ours = request.origin == f"{request.scheme}://{request.host}"
    if not is_ours:
        abort(403, "This form is out of date, or came from elsewhere. Go back, reload and resend.")
    if account and request.blueprint != pages.name and request.form.get("form_by") != account.actor:
        abort(409, f"You are now signed in as {account.actor}. Go back, reload and resend.")


@pages.get("/console/", strict_slashes=False)
def front_page() -> ResponseReturnValue:
    return redirect(url_for("pools.overview"), 303)


@pages.app_template_global()
def csrf() -> str:
    """Return the form token, followed by the project that the form is for."""
    account = g.visit.account if "visit" in g else None
    return _token() + (f".{account.name}" if account and account.name != account.actor else "")


def _token() -> str:
    """Derive a token from the cookie, so that no other origin can learn it."""
    return hashlib.sha256(f"form {g.secret}".encode()).hexdigest()


@pages.route("/console/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    form = Form(request.values)
    if request.method == "POST":
        with form.blaming("password"):
            account = current_app.config["authenticator"].by_password(
                form.typed.get("user", "").strip(),
                form.typed.get("password", ""),
                request.remote_addr or "unknown",
                g.now,
            )
            return start_session(account, form.typed.get("next", ""))
    form.typed.pop("password", None)
    g.secret = g.secret or sessions.new_secret()
    page = current_app.make_response((render_template("sign_in.html", form=form), form.status))
    return with_secret(page, g.secret)


@pages.post("/console/sign-out")
def sign_out() -> ResponseReturnValue:
    sessions.revoke(g.site, g.secret)
    return with_secret(_back_to(""), sessions.new_secret())


def start_session(account: Account, path: str) -> Response:
    """Sign the browser in, and send it on to a page of the console."""
    # A new secret, so that one planted before the sign-in is worth nothing.
    return with_secret(_back_to(path), sessions.issue(g.site, account, "session", g.now))


@pages.post("/console/project")
def choose_project() -> ResponseReturnValue:
    sessions.choose_project(g.site, g.secret, g.visit.account.person, request.form["project"])
    return redirect(url_for("agreements.list_"), 303)


def _back_to(path: str) -> Response:
    is_ours = path.startswith("/console/") and path.isprintable()
    return redirect(request.script_root + (path if is_ours else "/"), 303)


def with_secret(response: Response, secret: str) -> Response:
    set_cookie(response, "session", secret)
    return response


def _zone() -> ZoneInfo:
    with suppress(InvalidOffer):
        check_zone(name := request.cookies.get(_ZONE_COOKIE, "UTC"))
        return ZoneInfo(name)
    return ZoneInfo("UTC")
