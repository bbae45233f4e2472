"""The booking page, and the offer that its form makes."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from secrets import token_hex
from typing import Any

from flask import Blueprint, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console import counter_offers
from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, as_pool
from quartermaster.formats.offers import build_part
from quartermaster.formats.parsing.day_rules import parse_day_rule
from quartermaster.formats.parsing.quantities import parse_quantity
from quartermaster.formats.parsing.times import parse_end, parse_length, parse_opening
from quartermaster.formats.parsing.weekly_hours import parse_weekly_hours
from quartermaster.formats.values import with_budget
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.parts import Part, Term
from quartermaster.model.agreements.quantities import Quantity, is_zero
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.money import InsufficientFunds
from quartermaster.model.errors import AgreementIdInUse, InvalidOffer, LimitReached
from quartermaster.model.pools import Pool
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.occurrences import occurrences
from quartermaster.model.time.starts import check_start
from quartermaster.model.time.text import check_ahead, format_time
from quartermaster.model.units import conversion
from quartermaster.services.agreements.queries import list_agreements

pages = Blueprint("booking", __name__)

_FIELDS = ("pool", "quantity", "start", "end", "length", "during", "name", "budget")


@pages.before_app_request
def _release_holds_at_sign_out() -> None:
    if request.endpoint == "signing_in.sign_out" and "visit" in g:
        counter_offers.release_holds()


@pages.route("/console/book", methods=["GET", "POST"])
def new() -> ResponseReturnValue:
    pools = {pool.name: pool for pool in page_context().service.list_pools()}
    form = Form(request.values, agreement_id=token_hex(8))
    typed: dict[str, Any] = {name: form.typed[name] for name in _FIELDS if form.typed.get(name)}
    here = partial(url_for, "booking.new", **typed)
    if "decline" in request.form:
        return counter_offers.declined(here())
    if "take" in request.form:
        if taken := counter_offers.take(form):
            return _show(taken.key, "booked")
    elif request.method == "POST" and (offer := new_offer(form, pools)):
        with form.blaming():
            try:
                outcome = _book(offer)
            except AgreementIdInUse:
                form.typed["agreement_id"] = token_hex(8)
                if earlier := _booked_with(offer.agreement_id):
                    return _show(earlier, "before")
                raise
            if isinstance(outcome, Agreement):
                is_new = outcome.created_at >= page_context().now
                return _show(outcome.key, "booked" if is_new else "before")
            return redirect(here(offers=outcome), 303)
    status, offers = form.status, counter_offers.shown(form)
    currency = page_context().service.settings.tariff.currency
    page = render_template("book.html", form=form, pools=pools, offers=offers, currency=currency)
    return page, status


def _show(key: str, done: str) -> ResponseReturnValue:
    return redirect(url_for("agreements.show", key=key, done=done), 303)


def _book(offer: Offer) -> Agreement | str:
    counter_offers.release_holds()
    try:
        return page_context().service.create_agreement(page_context().account, offer, may_wait=True)
    except (NoCapacity, PolicyRefused, InsufficientFunds) as refusal:
        try:
            return counter_offers.negotiate(offer)
        except LimitReached as limit:
            raise LimitReached(f"{refusal} There are no counter-offers. {limit}") from None


def _booked_with(agreement_id: str | None) -> str | None:
    context = page_context()
    wanted = context.account.name, agreement_id
    known = list_agreements(context.site, context.account, context.now)
    return next((each.key for each in known if (each.tenant, each.agreement_id) == wanted), None)


def new_offer(form: Form, pools: Mapping[str, Pool]) -> Offer | None:
    """Return the form's offer, or None if the form has a mistake."""
    if (part := _part(form, pools)) is None:
        return None
    offer = Offer((part,), agreement_id=form.typed["agreement_id"])
    offer = form.optional("name", lambda name: replace(offer, name=name)) or offer
    offer = form.optional("budget", partial(_with_budget, offer)) or offer
    return None if form.mistakes else offer


def quantity_for(pool: Pool | None, text: str) -> Quantity:
    quantity = parse_quantity(text)
    if is_zero(quantity):
        raise InvalidOffer("That would reserve nothing. Give a quantity above 0.")
    if pool:
        conversion(quantity.units, pool.units)
    return quantity


def end_after(start: datetime, text: str) -> datetime | str:
    end = parse_end(text, "The end", page_context().zone.key)
    if isinstance(end, datetime):
        check_ahead(end, "The end", page_context().now)
        if end <= start:
            raise InvalidOffer(f"The end must come after the start, {format_time(start)}.")
    return end


def _part(form: Form, pools: Mapping[str, Pool]) -> Part | None:
    zone, now = page_context().zone.key, page_context().now
    pool = form.required("pool", partial(as_pool, pools))
    quantity = form.required("quantity", partial(quantity_for, pool))
    typed = form.optional("start", partial(parse_opening, field="The start", time_zone=zone))
    start = typed if isinstance(typed, datetime) else now.replace(microsecond=0)
    end = form.optional("end", partial(end_after, start))
    length = form.optional("length", partial(parse_length, field="The length"))
    if length is not None and length.total_seconds() <= 0:
        form.mistakes["length"] = "Give a length above 0."
    if (end is None) == (length is None) and not {"end", "length"} & form.mistakes.keys():
        form.mistakes["end"] = "Give either an end or a length" + (", not both." if end else ".")
    rule, weekly = form.optional("during", parse_day_rule), None
    if quantity and not (rule or "during" in form.mistakes):
        weekly = form.optional("during", partial(parse_weekly_hours, quantity=quantity))
    if pool is None or form.mistakes:
        return None
    recurrence, levels = weekly or (None, None)
    with form.blaming("end" if end else "length"):
        part = build_part(
            pool.name,
            None if weekly else quantity,
            start=start,
            end=end,
            duration=length,
            recurrence=recurrence,
            intervals=levels,
            time_zone=zone if weekly or rule else None,
        )
        part = replace(part, partial_first=bool(weekly))
        if not isinstance(typed, datetime):
            part = replace(part, from_now=(Term.START,) if end else (Term.START, Term.END))
        with form.blaming("during"):
            part = rule.series(part, now) if rule else part
        with form.blaming("start"):
            # A form that is sent again leads to its agreement.
            check_start(part, now, lambda: bool(_booked_with(form.typed["agreement_id"])))
        if form.mistakes:
            return None
        if part.end and part.end <= now:
            form.mistakes["start"] = "With this start and length, it would be over already."
        elif next(occurrences(part, now), None) is None:
            form.mistakes["during"] = "None of these hours lies between the start and the end."
        else:
            return part
    return None


def _with_budget(offer: Offer, text: str) -> Offer:
    offer, service = with_budget(offer, text), page_context().service
    tariff = service.settings.tariff
    # Only to see that the site knows the currency. A peer may know others.
    if offer.budget and tariff.currency and offer.parts[0].pool in service.own_pools:
        tariff.converted(offer.budget, tariff.currency)
    return offer
