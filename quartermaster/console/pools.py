"""What the site offers, and how full each pool was and will be."""

from contextlib import suppress
from datetime import date

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, page_of
from quartermaster.console.timelines import ZOOMS, Period, Timeline, worst_of
from quartermaster.model.errors import InvalidRequest, LimitReached, unknown_pool
from quartermaster.model.time.instants import MICROSECOND
from quartermaster.model.units import format_amount
from quartermaster.planner.timeline.outlook import Bucket
from quartermaster.services.capacity.calibration_status import calibration_status, pool_basis
from quartermaster.services.capacity.past_plan import past_outlook
from quartermaster.services.capacity.pools import outlook
from quartermaster.services.delivery.meters import meter_health
from quartermaster.services.usage.measured_demand import measured_demand

pages = Blueprint("pools", __name__)

_FIRST_YEAR, _LAST_YEAR = 1970, 9998


@pages.get("/")
def overview() -> ResponseReturnValue:
    service = page_context().service
    page = page_of(service.list_pools())
    at_present = {
        each.name: _now(each.name) for each in page.rows if each.name in service.own_pools
    }
    return render_template("pools.html", page=page, at_present=at_present)


@pages.get("/console/pools/<name>")
def pool(name: str) -> ResponseReturnValue:
    context = page_context()
    # A pool of the site's own is shown without asking the peers.
    if name not in (pools := context.service.own_pools):
        pools = {each.name: each for each in context.service.list_pools()}
        if name not in pools:
            abort(404, str(unknown_pool(name, pools)))
        return render_template("pool_elsewhere.html", pool=pools[name])
    today = context.now.astimezone(context.zone).date()
    form = Form(request.args, date=today.isoformat())
    if (span := request.args.get("span", "week")) not in ZOOMS:
        abort(404, "A timeline shows a day, a week or a month.")
    period = Period(form.optional("date", _date) or today, ZOOMS[span], context.zone)
    site, now, times = context.site, context.now, period.every(period.zoom.bucket)
    buckets, past, measured, timeline = [], [], [], None
    with suppress(LimitReached):
        buckets = outlook(site, name, times, now)
        past = past_outlook(site, pools[name], times, now)
        measured = measured_demand(site, pools[name], times[0], times[-1], period.zoom.sample, now)
        timeline = Timeline(period, [*past, *buckets], measured, pools[name].capacity)
    return render_template(
        "pool.html",
        pool=pools[name],
        form=form,
        span=span,
        spans=ZOOMS,
        period=period,
        today=today,
        buckets=buckets,
        past=past,
        measured=measured,
        worst=worst_of(buckets or past) if buckets or past else None,
        timeline=timeline,
        basis=pool_basis(site, pools[name]),
        calibration=calibration_status(site, pools[name], now) if context.is_operator else None,
        meter=meter_health(site, now).get(name) if context.is_operator else None,
    ), form.status


@pages.app_template_filter()
def rough(amount: float) -> str:
    """Format an amount to four digits, keeping all of those before the point."""
    return f"{amount:.0f}" if amount >= 1000 else format_amount(float(f"{amount:.4g}"))


def _now(name: str) -> Bucket:
    now = page_context().now
    return outlook(page_context().site, name, [now, now + MICROSECOND], now)[0]


def _date(text: str) -> date:
    with suppress(ValueError):
        if _FIRST_YEAR <= (day := date.fromisoformat(text)).year <= _LAST_YEAR:
            return day
    raise InvalidRequest(f"Write a date like 2027-03-29, from {_FIRST_YEAR} to {_LAST_YEAR}.")
