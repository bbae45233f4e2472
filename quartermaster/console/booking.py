"""The booking page. Its form changes nothing; its preview has the button that books."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import islice

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console import counter_offers, usage_upload
from quartermaster.console.booking_form import BookingForm, starting_earliest
from quartermaster.console.booking_times import WEEKDAYS, as_date
from quartermaster.console.context import page_context
from quartermaster.console.demand_pictures import picture_of
from quartermaster.console.forms import takes_upload
from quartermaster.console.week_view import Week, week_of
from quartermaster.formats.offers import later
from quartermaster.formats.parsing.last_days import day_left_out
from quartermaster.formats.parsing.quantities import format_quantity
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.costs import Costs, Preview, Shown
from quartermaster.model.billing.money import InsufficientFunds
from quartermaster.model.errors import InvalidOffer, LimitReached, QuartermasterError
from quartermaster.model.limits import BODY_BYTES
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.occurrences import Occurrence, occurrences
from quartermaster.model.time.text import parse_time

pages = Blueprint("booking", __name__)

_NEGOTIABLE = (NoCapacity, PolicyRefused, InsufficientFunds)
_MOST_COUNTED = 1_000
# A start that was shown as now may slip by this.
_TIME_TO_CONFIRM = timedelta(minutes=5)


@dataclass(frozen=True)
class Refusal:
    """Why the offer cannot be booked now, and what can be tried in its place."""

    message: str
    has_counter_offers: bool
    may_start_later: bool
    may_queue: bool


@pages.before_app_request
def _release_holds_at_sign_out() -> None:
    if request.endpoint == "signing_in.sign_out" and "visit" in g:
        counter_offers.release_all()


@pages.route("/console/book", methods=["GET", "POST"])
def new() -> ResponseReturnValue:
    form = _form()
    if "decline" in request.form:
        return counter_offers.declined(_address(form))
    offer = form.offer()
    if "take" in request.form:
        if taken := counter_offers.take(form):
            return _show(taken)
    elif request.method == "POST" and offer:
        with form.blaming():
            outcome = _book(offer)
            if isinstance(outcome, Agreement):
                return _show(outcome)
            return redirect(_address(form, offers=outcome), 303)
    return _page(form, offer, marks_mistakes=request.method == "POST" or "check" in request.args)


@pages.post("/console/book/usage")
@takes_upload(BODY_BYTES)
def read_usage() -> ResponseReturnValue:
    """Fit one part's demand to an uploaded file. The fit goes back into the form."""
    form, suffix = _form(), request.args.get("part", "")
    if not (upload := request.files.get(f"usage{suffix}")):
        return redirect(_address(form, check="1"), 303)
    form.typed |= {f"fitted{suffix}": "", f"samples{suffix}": ""}
    form.offer()
    draft = next((each for each in form.drafts if each.fields.suffix == suffix), None)
    if draft is None or draft.pool is None:
        abort(400, "Choose a pool first.")
    with draft.fields.blaming("usage"):
        fit = usage_upload.fit_upload(upload, draft.fields, draft.pool, draft.part)
        form.typed[f"fitted{suffix}"] = format_quantity(fit.quantity).replace(", ", ",")
        form.typed[f"samples{suffix}"] = fit.basis
        return redirect(_address(form, _anchor=f"fit{suffix}"), 303)
    return _page(form, None, marks_mistakes=False, marked=f"usage{suffix}")


def _form() -> BookingForm:
    pools = {pool.name: pool for pool in page_context().service.list_pools()}
    return BookingForm(request.values, pools)


def _address(form: BookingForm, **more: str) -> str:
    return url_for("booking.new", **form.state | more)  # type: ignore[arg-type]


def _show(agreement: Agreement) -> ResponseReturnValue:
    return redirect(url_for("agreements.show", key=agreement.key, done="booked"), 303)


def _book(offer: Offer) -> Agreement | str:
    """Book at the amounts that were shown, or return the key of a negotiation."""
    context, seen = page_context(), request.form.get("seen")
    counter_offers.release_holds()
    if "negotiate" in request.form:
        return counter_offers.negotiate(offer)
    # Where no amount was shown, none may be charged.
    shown = Shown.parse(seen) if seen else Preview(costs=Costs()).shown
    if text := request.form.get("seen_end"):
        offer = _ending_by(offer, parse_time(text, "The end that was shown"))
    try:
        return context.service.create_agreement(context.account, offer, may_wait=True, shown=shown)
    except _NEGOTIABLE as refusal:
        try:
            return counter_offers.negotiate(offer)
        except LimitReached as limit:
            raise LimitReached(f"{refusal} There are no counter-offers. {limit}") from None


def _ending_by(offer: Offer, end: datetime) -> Offer:
    """Close the window of an earliest start, so that it is booked no later than it was shown."""
    end = later(end, _TIME_TO_CONFIRM)
    return replace(
        offer, parts=tuple(replace(p, end=end) if p.duration else p for p in offer.parts)
    )


def _page(
    form: BookingForm, offer: Offer | None, *, marks_mistakes: bool, marked: str = ""
) -> ResponseReturnValue:
    open_points = dict(form.mistakes) if offer is None else {}
    if not marks_mistakes:
        form.mistakes = {name: text for name, text in open_points.items() if name == marked != ""}
    status, offers = form.status, counter_offers.shown(form)
    answer = _answer_to(offer) if offer else None
    preview = answer if isinstance(answer, Preview) else None
    booked = preview.terms.parts if preview and preview.terms else ()
    typed = (
        each.part for each in form.drafts if each.fields["when"] == "typed" and each.fields["end"]
    )
    page = render_template(
        "book.html",
        form=form,
        offers=offers,
        open_points=open_points,
        preview=preview,
        refusal=None if preview else answer,
        notes=[note for part in typed if part and (note := day_left_out(part))],
        week=_week(form, booked),
        currency=page_context().service.settings.tariff.currency,
        weekdays=WEEKDAYS,
        picture_of=picture_of,
        series_of=_series_of,
        file_bytes=usage_upload.FILE_BYTES,
        too_large=usage_upload.TOO_LARGE,
    )
    return page, status


def _answer_to(offer: Offer) -> Preview | Refusal:
    context = page_context()
    try:
        return context.service.preview_booking(context.account, offer, may_wait=True)
    except QuartermasterError as error:
        is_as_asked = not (offer.wait_until or any(part.duration for part in offer.parts))
        is_full, may_start_later = isinstance(error, NoCapacity) and is_as_asked, False
        with suppress(InvalidOffer):
            may_start_later = is_full and bool(starting_earliest(offer))
        is_local = all(part.pool in context.service.own_pools for part in offer.parts)
        return Refusal(
            str(error), isinstance(error, _NEGOTIABLE), may_start_later, is_full and is_local
        )


def _week(form: BookingForm, booked: tuple[Part, ...]) -> Week | None:
    """Return the week that was asked for, or else the one in which the booking begins."""
    for button, field in (("go", "week"), ("show", "shown")):
        form.typed[field] = form.typed.get(button) or form.typed.get(field, "")
    pools = {draft.pool.name: draft.pool for draft in form.drafts if draft.pool}
    if not (pool := pools.get(form.typed["shown"]) or next(iter(pools.values()), None)):
        return None
    asked = (draft.part for draft in form.drafts if draft.part)
    chosen = [part for part in booked or asked if part.pool == pool.name]
    context = page_context()
    firsts = (next(occurrences(part, context.now), None) for part in chosen)
    begins = min((each.start for each in firsts if each), default=context.now)
    last = date.max - timedelta(days=366)
    day = begins.astimezone(context.zone).date() if begins.date() < last else last
    with suppress(QuartermasterError):
        day = as_date(form.typed["week"])
    return week_of(pool, day, chosen)


def _series_of(part: Part) -> list[Occurrence]:
    """Return the occurrences of a series that ends, unless they are too many to count."""
    if part.recurrence is Recurrence.NONE or part.end is None:
        return []
    found = list(islice(occurrences(part, page_context().now), _MOST_COUNTED + 1))
    return found if len(found) <= _MOST_COUNTED else []
