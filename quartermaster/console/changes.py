"""The pages that change and cancel an agreement, and the list of its occurrences."""

import heapq
from functools import partial
from itertools import islice, takewhile
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console import counter_offers
from quartermaster.console.change_form import CHANGES, changed_offer, chosen_occurrence
from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, as_label, page_of, rows_needed
from quartermaster.formats.changes import share_their_end
from quartermaster.formats.parsing.last_days import day_left_out
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.costs import Shown
from quartermaster.model.billing.money import InsufficientFunds
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.moves import schedule_of
from quartermaster.services.agreements import queries

pages = Blueprint("changes", __name__)

# A series may never end.
_MOST_OCCURRENCES = 10_000


@pages.route("/console/agreements/<key>/change", methods=["GET", "POST"])
def change(key: str) -> ResponseReturnValue:
    """Show the form or, with `review`, what it comes to. Only a POST with amounts changes it."""
    agreement, form = _own(key), Form(request.values, demand="fixed")
    done = redirect(url_for("agreements.show", key=key, done="changed"), 303)
    if not may_change(agreement):
        return redirect(url_for("agreements.show", key=key, done="unchangeable"), 303)
    typed: dict[str, Any] = {name: form.typed[name] for name in CHANGES if form.typed.get(name)}
    here = partial(url_for, "changes.change", key=key, **typed)
    if "decline" in request.form:
        return counter_offers.declined(here())
    if "take" in request.form:
        if counter_offers.take(form):
            return done
    elif request.method == "POST":
        with form.blaming():
            counter_offers.check_version(agreement, request.form.get("version", ""))
            if not {"seen", "negotiate"} & request.form.keys():
                return redirect(here(review=1), 303)
            if offer := changed_offer(form, agreement):
                shown = Shown.parse(request.form["seen"]) if "seen" in request.form else None
                counter_offers.release_holds()
                outcome = counter_offers.negotiate(offer, agreement, shown)
                return redirect(here(offers=outcome), 303) if isinstance(outcome, str) else done
    if "review" in request.args and (page := _review(form, agreement, here(), typed)):
        return page, form.status
    status, offers = form.status, counter_offers.shown(form)
    return render_template(
        "change.html",
        agreement=agreement,
        form=form,
        offers=offers,
        chosen=chosen_occurrence(form, agreement),
        share_their_end=share_their_end(agreement),
    ), status


def _review(form: Form, agreement: Agreement, back: str, typed: dict[str, Any]) -> str | None:
    """Return the page that shows the change and its amounts, or None if the form has a mistake."""
    context, asked, preview, refusal = page_context(), Form(form.typed), None, None
    try:
        if (offer := changed_offer(asked, agreement)) is None:
            form.mistakes |= asked.mistakes
            return None
        preview = context.service.preview_change(context.account, agreement.key, offer)
    except (NoCapacity, PolicyRefused, InsufficientFunds) as error:
        refusal = str(error)
    except QuartermasterError as error:
        form.mistakes.setdefault("", str(error))
        return None
    parts = preview.terms.parts if preview and preview.terms else ()
    notes = [day_left_out(part, context.zone.key) for part in parts if "end" in typed]
    return render_template(
        "change_review.html",
        agreement=agreement,
        form=form,
        preview=preview,
        refusal=refusal,
        back=back,
        notes=[note for note in notes if note],
    )


@pages.get("/console/agreements/<key>/occurrences")
def occurrences(key: str) -> ResponseReturnValue:
    agreement, now = _own(key), page_context().now
    parts, last = agreement.parts if agreement.state.holds_capacity else (), agreement.last_moment
    merged = heapq.merge(*(schedule_of(part, now) for part in parts), key=lambda each: each.start)
    coming = takewhile(lambda each: last is None or each.start < last, merged)
    return render_template(
        "occurrences.html",
        agreement=agreement,
        page=page_of(list(islice(coming, min(rows_needed(), _MOST_OCCURRENCES)))),
        may_change=may_change(agreement),
    )


@pages.route("/console/agreements/<key>/cancel", methods=["GET", "POST"])
def cancel(key: str) -> ResponseReturnValue:
    agreement, form, context = _own(key), Form(request.values), page_context()
    back = redirect(url_for("agreements.show", key=key), 303)
    if not agreement.state.holds_capacity:
        return back
    if request.method == "POST":
        reason = form.optional("reason", partial(as_label, "The reason"))
        with form.blaming():
            if not form.mistakes:
                shown = Shown.parse(request.form.get("seen", ""))
                context.service.terminate(context.account, key, reason, shown)
                return back
    preview = context.service.preview_cancellation(context.account, key)
    page = render_template("cancel.html", agreement=agreement, form=form, preview=preview)
    return page, form.status


def _own(key: str) -> Agreement:
    context = page_context()
    return queries.read_agreement(context.site, context.account, key, context.now)


def may_change(agreement: Agreement) -> bool:
    is_own = agreement.tenant == page_context().account.name
    return is_own and agreement.state is State.OBSERVED and not agreement.bid
