"""A form that was sent after its session had ended, kept until its sender has signed in again.

It waits in a cookie, so that nothing is stored for a visitor who has not signed in. It is only
ever shown again, and never sent by itself.
"""

import json
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from dataclasses import astuple, dataclass

from flask import Blueprint, g, redirect, request, url_for
from werkzeug import Response
from werkzeug.datastructures import CombinedMultiDict, MultiDict

from quartermaster.console.cookies import get_cookie, set_cookie
from quartermaster.console.forms import FORM_ID, content_of, is_secret
from quartermaster.console.once import with_form_id
from quartermaster.model.errors import NotAllowed
from quartermaster.services.accounts import sessions

pages = Blueprint("kept_forms", __name__)

_COOKIE, _SECONDS = "kept", 3600
# A browser takes 4,096 bytes for a cookie, with its name.
_MOST_BYTES, _MOST_UNPACKED = 3600, 256 * 1024


@dataclass(frozen=True)
class KeptForm:
    id: str
    person: str
    tenant: str
    page: str
    # None if they did not fit.
    fields: list[tuple[str, str]] | None


def keep(tenant: str) -> Response:
    """Keep the present request's form, and send the browser to where it is shown again."""
    id, person, page = (request.form.get(name, "") for name in (FORM_ID, "form_by", "form_page"))
    fields = [(name, value) for name, value in content_of(request.form) if not is_secret(name)]
    about = id[:64], person, tenant or person, page
    whole, others = KeptForm(*about, fields), [each for each in _kept() if each.id != id]
    # Other tabs' forms give way first.
    choices = [[whole, *others[:count]] for count in range(len(others), -1, -1)]
    choices.append([KeptForm(*about[:3], page.partition("?")[0], None)])
    response = redirect(url_for("kept_forms.resume", form_id=whole.id), 303)
    packed = next((text for text in map(_pack, choices) if len(text) <= _MOST_BYTES), "")
    set_cookie(response, _COOKIE, packed, _SECONDS)
    return response


@pages.get("/console/resume")
def resume() -> Response:
    if not (kept := _asked_for()) or not (
        kept.page.startswith("/console/") and kept.page.isprintable()
    ):
        return redirect(url_for("pools.overview"), 303)
    if kept.tenant != g.visit.account.name:
        with suppress(NotAllowed):
            sessions.choose_project(g.site, g.secret, g.visit.account.person, kept.tenant)
    return redirect(request.script_root + with_form_id(kept.page, kept.id), 303)


@pages.before_app_request
def _fill_in() -> None:
    if request.method == "GET" and "visit" in g and (kept := _asked_for()):
        g.kept, g.kept_fields = kept, MultiDict(kept.fields or ())
        shown = [pair for pair in request.args.items(multi=True) if pair[0] not in g.kept_fields]
        request.values = CombinedMultiDict([g.kept_fields, MultiDict(shown)])


@pages.after_app_request
def _forget(response: Response) -> Response:
    """Drop a form once it is sent, and all of them when their sender signs out or another in."""
    if "visit" in g and (kept := _kept()):
        person = None if request.endpoint == "signing_in.sign_out" else g.visit.account.actor
        sent = request.form.get(FORM_ID) if response.location else None
        if (left := [each for each in kept if each.person == person and each.id != sent]) != kept:
            set_cookie(response, _COOKIE, _pack(left), _SECONDS)
    return response


def _asked_for() -> KeptForm | None:
    wanted = request.args.get(FORM_ID), g.visit.account.actor
    return next((each for each in _kept() if (each.id, each.person) == wanted), None)


def _pack(forms: list[KeptForm]) -> str:
    text = json.dumps([astuple(each) for each in forms])
    return urlsafe_b64encode(zlib.compress(text.encode())).decode() if forms else ""


def _kept() -> list[KeptForm]:
    if not (packed := get_cookie(_COOKIE)):
        return []
    try:
        text = zlib.decompressobj().decompress(urlsafe_b64decode(packed), _MOST_UNPACKED)
        return [
            KeptForm(
                str(id),
                str(by),
                str(tenant),
                str(page),
                fields and [(str(n), str(v)) for n, v in fields],
            )
            for id, by, tenant, page, fields in json.loads(text)
        ]
    except (ValueError, TypeError, RecursionError, zlib.error):
        return []
