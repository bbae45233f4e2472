"""The list of agreements, and one agreement's pages."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console import counter_offers
from quartermaster.console.change_form import CHANGES, changed_offer
from quartermaster.console.context import page_context
from quartermaster.console.events import cuts_of, is_cut
from quartermaster.console.forms import Form, page_of
from quartermaster.formats.changes import share_their_end
from quartermaster.model.agreements.agreement import Agreement, State, earliest
from quartermaster.model.agreements.choices import guarantees_in
from quartermaster.model.agreements.history import PAGE_SIZE
from quartermaster.model.agreements.parts import Part
from quartermaster.model.delivery.usage import REVIEW_DAYS, Review
from quartermaster.model.errors import QuartermasterError, ResourceUnknown
from quartermaster.model.limits import check_label
from quartermaster.model.time.occurrences import Occurrence, occurrences
from quartermaster.services.agreements import history, queries
from quartermaster.services.billing import bids
from quartermaster.services.delivery.guarantees import verdicts
from quartermaster.wire.terms.guarantees import verdicts_for_terms

pages = Blueprint("agreements", __name__)

_OCCURRENCES = 8
_VERSIONS = 20


@pages.get("/console/agreements")
def list_() -> ResponseReturnValue:
    context, form = page_context(), Form(request.args)
    sought = form.typed.get("find", "").strip()
    found = [
        each
        for each in queries.list_agreements(context.site, context.account, context.now)
        if sought.casefold()
        in " ".join([each.name or "", each.agreement_id, each.tenant, *each.pools]).casefold()
    ]
    found.sort(key=lambda each: (not each.degraded, not each.state.holds_capacity))
    return render_template("agreements.html", form=form, sought=sought, page=page_of(found))


@pages.get("/console/agreements/ended")
def ended() -> ResponseReturnValue:
    context, before = page_context(), request.args.get("before") or None
    # One more tells that another page follows.
    rows = history.list_ended(context.site, context.account, PAGE_SIZE + 1, before, context.now)
    return render_template(
        "agreements_ended.html",
        rows=rows[:PAGE_SIZE],
        before=before,
        has_more=len(rows) > PAGE_SIZE,
    )


@pages.get("/console/agreements/<key>")
def show(key: str) -> ResponseReturnValue:
    context = page_context()
    site, now = context.site, context.now
    agreement = history.read_live_or_ended(site, context.account, key, now)
    reviews: list[Review] = []
    no_review = None
    try:
        with suppress(ResourceUnknown):
            reviews = context.service.review_usage(context.account, key, REVIEW_DAYS)
    except QuartermasterError as error:
        no_review = str(error)
    return render_template(
        "agreement.html",
        agreement=agreement,
        ending=history.ending_of(site, key, now),
        may_change=_may_change(agreement),
        coming=_coming(agreement),
        versions=queries.read_versions(site, agreement),
        versions_shown=_VERSIONS,
        reviews=[review for review in reviews if review.samples],
        no_review=no_review,
        days=REVIEW_DAYS,
        deliveries=[
            each
            for each in context.service.deliveries(agreement)
            if each.state != "Completed"
            and (each.enforced or each.acquired or each.problem or each.allowance)
        ],
        verdicts=verdicts_for_terms(agreement.foreign, verdicts(site, agreement, now)),
        guarantees=guarantees_in(agreement.foreign),
        share=bids.share_of(site, agreement, now),
    )


@pages.route("/console/agreements/<key>/change", methods=["GET", "POST"])
def change(key: str) -> ResponseReturnValue:
    agreement, form = _own(key), Form(request.values)
    done = redirect(url_for("agreements.show", key=key, done="changed"), 303)
    if not _may_change(agreement):
        return redirect(url_for("agreements.show", key=key, done="unchangeable"), 303)
    typed: dict[str, Any] = {name: form.typed[name] for name in CHANGES if form.typed.get(name)}
    here = partial(url_for, "agreements.change", key=key, **typed)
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


def _may_change(agreement: Agreement) -> bool:
    is_own = agreement.tenant == page_context().account.name
    return is_own and agreement.state is State.OBSERVED and not agreement.bid


def _coming(agreement: Agreement) -> list[tuple[Part, Occurrence, bool]]:
    """Return the next occurrences, each with its part and whether it is degraded."""
    last, now = agreement.termination_time, page_context().now

    def of(part: Part) -> Iterator[tuple[Part, Occurrence]]:
        for each in takewhile(lambda o: not last or o.start < last, occurrences(part, now)):
            yield part, replace(each, end=earliest(each.end, last))

    if not agreement.state.holds_capacity:
        return []
    merged = heapq.merge(*map(of, agreement.parts), key=lambda pair: pair[1].start)
    return [
        (part, each, is_cut(cuts_of(agreement, part), each))
        for part, each in islice(merged, _OCCURRENCES)
    ]
