"""What the operators' tabs share: their blueprint, who may see them, and how they answer."""

from datetime import datetime
from functools import partial
from urllib.parse import urlencode

from flask import Blueprint, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, as_label
from quartermaster.formats.parsing.times import parse_moment
from quartermaster.services.site import Site

pages = Blueprint("operating", __name__, url_prefix="/console/operate")
_KEPT = "page", "tenant", "pool"


@pages.before_request
def _admit_only_operators() -> None:
    if not page_context().is_operator:
        abort(403, "This page is for the site's operators.")


@pages.context_processor
def _place_in_the_list() -> dict[str, object]:
    return {"kept": _kept()}


def _kept() -> dict[str, str]:
    """Return the filters and page number, to which an action in a list leads back."""
    return {name: request.args[name] for name in _KEPT if request.args.get(name)}


def acting() -> Site:
    return page_context().site.acting_as(page_context().account.actor)


def done(tab: str, what: str) -> ResponseReturnValue:
    return redirect(f"{url_for(f'.{tab}')}?{urlencode({'done': what, **_kept()})}", 303)


def as_moment(text: str) -> datetime:
    return parse_moment(text, "The time", page_context().zone.key)


def filter_text(form: Form, name: str) -> str | None:
    return form.optional(name, partial(as_label, f"The {name}"))
