"""The pages that change and cancel an agreement."""

from functools import partial
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console import counter_offers
from quartermaster.console.change_form import CHANGES, changed_offer
from quartermaster.console.context import page_context
from quartermaster.console.forms import Form
from quartermaster.formats.changes import share_their_end
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.limits import check_label
from quartermaster.services.agreements import queries

pages = Blueprint("changes", __name__)


@pages.route("/console/agreements/<key>/change", methods=["GET", "POST"])
def change(key: str) -> ResponseReturnValue:
    agreement, form = _own(key), Form(request.values)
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
            counter_offers.check_version(agreement, form.typed.get("version", ""))
            if offer := changed_offer(form, agreement):
                counter_offers.release_holds()
                outcome = counter_offers.negotiate(offer, agreement)
                return redirect(here(offers=outcome), 303) if isinstance(outcome, str) else done
    status, offers = form.status, counter_offers.shown(form)
    return render_template(
        "change.html",
        agreement=agreement,
        form=form,
        offers=offers,
        share_their_end=share_their_end(agreement),
    ), status


@pages.route("/console/agreements/<key>/cancel", methods=["GET", "POST"])
def cancel(key: str) -> ResponseReturnValue:
    agreement, form = _own(key), Form(request.form)
    back = redirect(url_for("agreements.show", key=key), 303)
    if not agreement.state.holds_capacity:
        return back
    if request.method == "POST":
        with form.blaming("reason"):
            if reason := form.typed.get("reason", "").strip():
                check_label(reason, "The reason")
            page_context().service.terminate(page_context().account, key, reason or None)
            return back
    bank = page_context().service.settings.tariff.bank if agreement.price else None
    return render_template("cancel.html", agreement=agreement, form=form, bank=bank), form.status


def _own(key: str) -> Agreement:
    context = page_context()
    return queries.read_agreement(context.site, context.account, key, context.now)


def may_change(agreement: Agreement) -> bool:
    is_own = agreement.tenant == page_context().account.name
    return is_own and agreement.state is State.OBSERVED and not agreement.bid
