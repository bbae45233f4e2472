"""Every form counts once: a copy is sent on to where the first one led.

A view that changes something answers with a redirect; any other answer is given anew to a copy.
Copies have the same sender, address, content and form id. The id belongs to the browser's history
entry, so that Back finds the same one and a link a new one. console.js keeps it in the entry's
state; without JavaScript it is put into the page's address.
"""

import hashlib
import json
import secrets
from urllib.parse import parse_qsl, quote, urlencode

from flask import Blueprint, g, redirect, request
from werkzeug import Response

from quartermaster.console.cookies import get_cookie, set_cookie
from quartermaster.console.forms import FORM_ID, content_of, is_secret
from quartermaster.model.errors import Unavailable
from quartermaster.services import sent_forms

pages = Blueprint("once", __name__)

# What a page showed rather than what was asked for. Back draws these anew.
_SHOWN = ("agreement_id", "version", "seen")
_REPEATED_COOKIE = "repeated"


@pages.app_template_global()
def form_id() -> str:
    if "form_id" not in g:
        # A refused form keeps its id.
        g.form_id = request.values.get(FORM_ID) or secrets.token_hex(16)
    return str(g.form_id)


@pages.app_template_global()
def form_page() -> str:
    """Return the address at which the present page's forms can be opened again."""
    if request.method == "POST":
        return request.form.get("form_page", "")
    return with_form_id(f"{quote(request.path)}?{urlencode([*request.args.items(True)])}", None)


@pages.app_template_global()
def page_to_reopen() -> str:
    """Return the address that Back should fetch in place of this answer to a POST, if any."""
    page = request.path if request.endpoint == "signing_in.sign_in" else form_page()
    return request.script_root + page if page.startswith("/console/") else ""


def with_form_id(address: str, id: str | None) -> str:
    path, _, query = address.partition("?")
    pairs = [pair for pair in parse_qsl(query, keep_blank_values=True) if pair[0] != FORM_ID]
    return f"{path}?{urlencode([*pairs, (FORM_ID, id)] if id else pairs)}".rstrip("?")


@pages.app_template_global()
def is_repeat() -> bool:
    """Return whether a copy of a form has led to this page. Only one page says so."""
    g.told_of_repeat = bool(get_cookie(_REPEATED_COOKIE))
    return bool(g.told_of_repeat)


@pages.before_app_request
def _claim() -> Response | None:
    if request.method != "POST" or "visit" not in g or not request.form.get(FORM_ID):
        return None
    digest = _digest()
    if outcome := sent_forms.claim(g.site, digest, g.now):
        response = redirect(outcome, 303)
        set_cookie(response, _REPEATED_COOKIE, "1", 60)
        return response
    g.claimed = digest
    return None


@pages.after_app_request
def _settle(response: Response) -> Response:
    if "claimed" in g:
        outcome = response.location
        # After a crash nobody knows what was changed, so the claim stays.
        if response.status_code != 500:
            try:
                sent_forms.settle(g.site, g.pop("claimed"), outcome)
            except Unavailable:
                # The sender still needs the answer, and a copy finds the claim.
                return response
    elif _needs_id_in_address(response):
        return redirect(request.script_root + with_form_id(form_page(), g.form_id), 303)
    elif g.get("told_of_repeat"):
        set_cookie(response, _REPEATED_COOKIE, "")
    return response


def _needs_id_in_address(response: Response) -> bool:
    has_form = request.method == "GET" and response.status_code == 200 and "form_id" in g
    # console.js sets this cookie.
    has_no_script = (
        "zone" not in request.cookies and "text/html" in request.accept_mimetypes.values()
    )
    return has_form and has_no_script and not request.args.get(FORM_ID)


def _digest() -> str:
    person, id = g.visit.account.actor, request.form[FORM_ID]
    sent = content_of(request.form) + content_of(request.args)
    fields = [(name, value) for name, value in sent if not name.startswith(_SHOWN)]
    for name, file in request.files.items(multi=True):
        fields.append((name, hashlib.sha256(file.read()).hexdigest()))
        file.seek(0)
    what = json.dumps(["form", person, id, request.path, fields]).encode()
    if any(is_secret(name) for name, _ in fields):
        # A slow hash, so that the database is no help in guessing a password.
        what = hashlib.scrypt(what, salt=id.encode(), n=2**14, r=8, p=1)
    return hashlib.sha256(what).hexdigest()
