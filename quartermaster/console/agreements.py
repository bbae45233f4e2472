"""The list of agreements, and one agreement's pages."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from quartermaster.console.changes import may_change
from quartermaster.console.context import page_context
from quartermaster.console.events import cuts_of, is_cut
from quartermaster.console.forms import Form, page_of
from quartermaster.model.agreements.agreement import Agreement, earliest
from quartermaster.model.agreements.choices import guarantees_in
from quartermaster.model.agreements.history import PAGE_SIZE
from quartermaster.model.agreements.parts import Part
from quartermaster.model.delivery.usage import REVIEW_DAYS, Review
from quartermaster.model.errors import QuartermasterError, ResourceUnknown
from quartermaster.model.time.occurrences import Occurrence, occurrences
from quartermaster.services.agreements import history, queries
from quartermaster.services.billing import bids
from quartermaster.services.delivery.guarantees import verdicts
from quartermaster.wire.terms.guarantees import verdicts_for_terms

pages = Blueprint("agreements", __name__)
for _page in ("change", "cancel"):
    pages.add_url_rule(f"/console/agreements/<key>/{_page}", _page, build_only=True)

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
        may_change=may_change(agreement),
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
