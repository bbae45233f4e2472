"""The console's Flask application, with its security headers and error pages."""

from collections.abc import Callable
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, render_template, request
from flask.typing import ResponseReturnValue
from jinja2 import StrictUndefined
from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException

from quartermaster.console import (
    accounts,
    agreements,
    booking,
    calendars,
    changes,
    kept_forms,
    notices,
    oidc,
    once,
    operator,
    passwords,
    pools,
    projects,
    queue,
    reports,
    sessions,
    terms,
    times,
    tokens,
    words,
)
from quartermaster.model import errors
from quartermaster.model.time.text import describe_length
from quartermaster.model.units import describe_amount, format_amount
from quartermaster.services.accounts.authentication import Authenticator
from quartermaster.services.site import Site
from quartermaster.services.site_service import SiteService

_LONGEST_FORM = 64 * 1024
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
_STATUSES = {
    errors.ResourceUnknown: 404,
    errors.NotAllowed: 403,
    errors.RateLimited: 429,
    errors.Unavailable: 503,
}
_TITLES = {403: "Not allowed", 404: "Not found", 500: "The server failed", 503: "Try again shortly"}


def is_console_path(path: str) -> bool:
    return path in ("/", "/console") or path.startswith("/console/")


def create_console(
    site: Site,
    authenticator: Authenticator,
    clock: Callable[[], datetime],
    public_url: str | None,
    open_service: Callable[[Site, datetime], SiteService],
) -> Callable[[Request], Response]:
    app = Flask(__name__, static_url_path="/console/static")
    app.config.update(
        site=site,
        authenticator=authenticator,
        clock=clock,
        open_service=open_service,
        MAX_CONTENT_LENGTH=_LONGEST_FORM,
    )
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.add_template_filter(format_amount, "amount")
    app.add_template_filter(lambda endpoint: endpoint.partition(".")[0], "blueprint_of")
    app.add_template_filter(times.time_left)
    app.jinja_env.filters.update(words.FILTERS)
    for each in (times.when, times.as_typed, times.in_viewers_zone, describe_length):
        app.add_template_filter(each)
    app.jinja_env.globals.update(
        tomorrow_at=times.tomorrow_at,
        terms_of=terms.terms_of,
        quantity_in=terms.quantity_in,
        amount_in=terms.amount_in,
        amount_of=describe_amount,
    )
    for module in (
        sessions,
        once,
        kept_forms,
        oidc,
        pools,
        reports,
        calendars,
        booking,
        agreements,
        changes,
        accounts,
        tokens,
        notices,
        passwords,
        projects,
        queue,
        operator,
    ):
        app.register_blueprint(module.pages)
    app.after_request(_finish)
    for kind in (HTTPException, errors.QuartermasterError):
        app.register_error_handler(kind, _problem)
    public = urlsplit(public_url or "")

    def answer(outer: Request) -> Response:
        environ: dict[str, Any] = outer.environ
        environ["quartermaster.operation"] = "console"
        if public_url:
            environ |= {"HTTP_HOST": public.netloc, "SCRIPT_NAME": public.path.rstrip("/")}
            environ["wsgi.url_scheme"] = public.scheme
        return Response.from_app(app, environ)

    return answer


def _finish(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        response.headers.setdefault("Cache-Control", "no-store")
    return response


def _problem(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        status, text = error.code or 500, error.description
    else:
        status = next((s for kind, s in _STATUSES.items() if isinstance(error, kind)), 400)
        text = str(error)
    title = _TITLES.get(status, "That did not work")
    return render_template("problem.html", title=title, text=text), status
