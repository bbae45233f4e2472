"""Sessions, the guard against forged requests, and the viewer's time zone."""

import hashlib
import hmac
from contextlib import suppress
from zoneinfo import ZoneInfo

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from quartermaster.console.context import PageContext
from quartermaster.console.forms import Form, allow_upload
from quartermaster.model.accounts import Account
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.zone_names import check_zone
from quartermaster.services.accounts import sessions

pages = Blueprint("signing_in", __name__)

# These need no session. A feed's address holds a secret of its own.
OPEN_PAGES = {"static", "signing_in.sign_in", "oidc.start", "oidc.callback", "calendars.feed"}
# These change only what is the person's own. Any other POST needs the right to write.
PERSONAL_PAGES = {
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
    g.secret, g.zone = request.cookies.get(_session_cookie(), ""), _zone()
    if request.endpoint in (None, "static"):
        return None
    key = (request.view_args or {}).get("key", "") if request.blueprint == "agreements" else ""
    account = sessions.holder(g.site, g.secret, "session", g.now, key) if g.secret else None
    if account:
        allow_upload()
    sent, _, sent_for = request.form.get("csrf", "").partition(".")
    if request.method == "POST" and not (
        g.secret and hmac.compare_digest(sent.encode(), _token().encode())
    ):
        abort(403, "This form is out of date, or came from elsewhere. Go back, reload and resend.")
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
        back = request.full_path.rstrip("?") if request.method == "GET" else None
        return redirect(url_for("signing_in.sign_in", next=back), 303)
    return None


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


def _session_cookie() -> str:
    # With this prefix a browser lets no other host, and no plain HTTP, set the cookie.
    return "__Host-session" if request.is_secure else "session"


def with_secret(response: Response, secret: str) -> Response:
    response.set_cookie(
        _session_cookie(), secret, secure=request.is_secure, httponly=True, samesite="Lax"
    )
    return response


def _zone() -> ZoneInfo:
    with suppress(InvalidOffer):
        check_zone(name := request.cookies.get(_ZONE_COOKIE, "UTC"))
        return ZoneInfo(name)
    return ZoneInfo("UTC")
