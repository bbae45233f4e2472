"""The list of agreements, and one agreement's pages."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from quartermaster.console.activity import entry_of
from quartermaster.console.changes import may_change
from quartermaster.console.context import page_context
from quartermaster.console.events import cuts_of, is_cut
from quartermaster.console.forms import Form, page_of
from quartermaster.console.terms import brief_quantity, brief_recurrence
from quartermaster.console.usage_charts import usage_charts
from quartermaster.model.agreements.agreement import Agreement, State, Summary, earliest
from quartermaster.model.agreements.choices import guarantees_in
from quartermaster.model.agreements.history import PAGE_SIZE, Search
from quartermaster.model.agreements.parts import Part
from quartermaster.model.delivery.usage import REVIEW_DAYS, Review
from quartermaster.model.errors import InvalidRequest, QuartermasterError, ResourceUnknown
from quartermaster.model.time.occurrences import Occurrence, occurrences
from quartermaster.services.agreements import history, queries
from quartermaster.services.agreements.activity import read_activity
from quartermaster.services.billing import bids
from quartermaster.services.delivery.guarantees import verdicts
from quartermaster.wire.terms.guarantees import verdicts_for_terms

pages = Blueprint("agreements", __name__)
pages.add_app_template_filter(brief_recurrence)
pages.add_app_template_global(brief_quantity)

_OCCURRENCES = 5
_ENTRIES = 30
_FILTERS = ("find", "pool", "state", "tenant")
_DEGRADED = "degraded"
_LIVE_STATES = (State.OBSERVED, State.PENDING)
_ENDED_STATES = (State.COMPLETE, State.TERMINATED, State.EXPIRED, State.REJECTED, State.DESTROYED)


@pages.get("/console/agreements")
def list_() -> ResponseReturnValue:
    context, search = page_context(), _search()
    known = queries.list_agreements(context.site, context.account, context.now)
    only_degraded = request.args.get("state") == _DEGRADED
    live = (each for each in known if each.state.holds_capacity and search.matches(each))
    found = [each for each in live if each.degraded or not only_degraded]
    found.sort(key=lambda each: not each.degraded)
    page = page_of(found)
    states = [*_choices(_LIVE_STATES), (_DEGRADED, "Degraded")]
    return _listing("agreements.html", page.rows, states, page=page)


@pages.get("/console/agreements/ended")
def ended() -> ResponseReturnValue:
    context, before = page_context(), request.args.get("before") or None
    # One more tells that another page follows.
    rows = history.list_ended(
        context.site, context.account, PAGE_SIZE + 1, before, context.now, _search()
    )
    return _listing(
        "agreements_ended.html",
        rows[:PAGE_SIZE],
        _choices(_ENDED_STATES),
        before=before,
        has_more=len(rows) > PAGE_SIZE,
    )


def _filters() -> dict[str, str]:
    typed = {name: " ".join(request.args.get(name, "").split()) for name in _FILTERS}
    if not all(text.isprintable() for text in typed.values()):
        raise InvalidRequest("A filter has a character that cannot be shown. Type it again.")
    return {name: text for name, text in typed.items() if text}


def _search() -> Search:
    typed = _filters()
    return Search(
        text=typed.get("find", ""),
        pool=typed.get("pool", ""),
        tenant=typed.get("tenant", ""),
        state=next((each for each in State if each.in_words == typed.get("state")), None),
    )


def _choices(states: Sequence[State]) -> list[tuple[str, str]]:
    return [(each.in_words, each.in_words.capitalize()) for each in states]


def _listing(
    template: str, rows: Sequence[Summary], states: list[tuple[str, str]], **more: object
) -> str:
    context, filters = page_context(), _filters()
    # A pool that has been removed can still be asked for.
    pools = sorted({*context.known_pools, filters.get("pool", "")} - {""})
    return render_template(
        template,
        rows=rows,
        terms_by_key=history.terms_of_listed(context.site, rows),
        form=Form(filters),
        filters=filters,
        states=[("", "Any"), *states],
        pools=[("", "Any"), *((name, name) for name in pools)],
        **more,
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
    activity = read_activity(site, context.account, key, now)
    shown = activity if request.args.get("history") == "all" else activity[-_ENTRIES:]
    currency = context.service.settings.tariff.currency
    return render_template(
        "agreement.html",
        agreement=agreement,
        ending=history.ending_of(site, key, now),
        may_change=may_change(agreement) and context.account.may_write,
        coming=_coming(agreement),
        entries=[entry_of(each, agreement, currency) for each in shown],
        earlier=len(activity) - len(shown),
        reviews=[review for review in reviews if review.samples],
        no_review=no_review,
        usage_charts=usage_charts(agreement),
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
