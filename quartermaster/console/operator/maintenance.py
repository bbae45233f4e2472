"""Planning and cancelling maintenance: first a preview, and then just what it showed."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from urllib.parse import urlencode

from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, Page, as_label, as_pool, page_of
from quartermaster.console.operator.blueprint import acting, done, filter_text, pages
from quartermaster.formats.parsing.quantities import parse_quantity
from quartermaster.formats.parsing.times import parse_end, parse_opening
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.degradations import Effect, Maintenance
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.pools import Pool
from quartermaster.model.time.starts import check_not_passed
from quartermaster.model.units import conversion, format_amount
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.capacity import maintenance as windows

_FIELDS = "pool", "start", "end", "open", "amount", "reason"


@pages.get("/maintenance")
def maintenance() -> ResponseReturnValue:
    return _list(Form(request.args))


@pages.get("/maintenance/preview")
def preview() -> ResponseReturnValue:
    form, found = Form(request.args), None
    if window := _read_window(form):
        with form.blaming():
            found = windows.preview(page_context().site, window, page_context().now)
    return _preview(form, found)


@pages.post("/maintenance")
def plan() -> ResponseReturnValue:
    form = Form(request.form)
    if window := _read_window(form):
        with form.blaming():
            try:
                seen = form.typed.get("seen", "")
                as_shown = windows.confirm(acting(), window, seen, page_context().now)
            except windows.EffectsChanged:
                query = urlencode({**_terms_in(form), "changed": 1})
                return redirect(f"{url_for('.preview')}?{query}", 303)
            return done("maintenance", "planned" if as_shown else "planned-otherwise")
    return _preview(form, None)


@pages.get("/maintenance/<key>/cancel")
def ask_to_cancel(key: str) -> ResponseReturnValue:
    form = Form({})
    with form.blaming():
        window, effects = windows.preview_cancel(page_context().site, key, page_context().now)
        page, agreements = _touched(effects)
        return render_template(
            "operating_cancel.html",
            window=window,
            effects=effects,
            page=page,
            agreements=agreements,
        )
    return _list(form)


@pages.post("/maintenance/<key>/cancel")
def cancel(key: str) -> ResponseReturnValue:
    form = Form({})
    with form.blaming():
        windows.cancel(acting(), key, page_context().now)
        return done("maintenance", "cancelled")
    return _list(form)


def _list(form: Form) -> ResponseReturnValue:
    known = windows.list_windows(page_context().site, page_context().now)
    pool = filter_text(form, "in_pool")
    page = page_of([each for each in known if pool in (None, each.pool)])
    return render_template(
        "operating_maintenance.html", form=form, page=page, known=known
    ), form.status


def _preview(form: Form, found: windows.Preview | None) -> ResponseReturnValue:
    page, agreements = _touched(found.effects if found else [])
    return render_template(
        "operating_preview.html",
        form=form,
        preview=found,
        fields=_terms_in(form),
        page=page,
        agreements=agreements,
    ), form.status


def _touched(effects: Sequence[Effect]) -> tuple[Page[Effect], dict[str, Agreement]]:
    context, page = page_context(), page_of(effects)
    keys = {each.agreement for each in page.rows if each.agreement}
    return page, {key: read_any_agreement(context.site, key, context.now) for key in keys}


def _terms_in(form: Form) -> dict[str, str]:
    return {name: form.typed[name] for name in _FIELDS if form.typed.get(name)}


def _read_window(form: Form) -> Maintenance | None:
    context = page_context()
    pool = form.required("pool", partial(as_pool, context.service.own_pools))
    start = form.optional("start", _start) or context.now
    end = None
    if "open" not in form.typed:
        end = form.required("end", lambda text: parse_end(text, "The end", context.zone.key))
    elif form.typed.get("end"):
        form.mistakes["end"] = "Give an end, or tick that it has none, but not both."
    amount = form.optional("amount", partial(_amount, pool)) if pool else None
    reason = form.optional("reason", partial(as_label, "The reason")) or ""
    if pool and not form.mistakes:
        # The other fields are known to be good.
        with form.blaming("end"):
            closes = None if isinstance(end, str) else end
            return windows.new_window(pool.name, start, closes, context.now, amount, reason)
    return None


def _start(text: str) -> datetime:
    context = page_context()
    if isinstance(start := parse_opening(text, "The start", context.zone.key), str):
        return context.now
    check_not_passed(start, context.now)
    return start


def _amount(pool: Pool, text: str) -> float:
    with suppress(InvalidOffer):
        if isinstance(quantity := parse_quantity(text), Constant):
            amount = quantity.value * conversion(quantity.units, pool.units)
            if 0 < amount <= pool.capacity:
                return amount
    raise InvalidRequest(
        f"Write a number of {pool.units} above 0 and up to {format_amount(pool.capacity)}, "
        "or leave it empty for all."
    )
