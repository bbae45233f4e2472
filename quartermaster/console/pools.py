"""What the site offers, how full each pool was and will be, and who uses it."""

from contextlib import suppress
from datetime import timedelta

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

from quartermaster.console.chart_spans import ChartSpan, read_date, read_time
from quartermaster.console.charts import rough
from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, page_of
from quartermaster.console.timelines import Timeline
from quartermaster.model.errors import LimitReached, unknown_pool
from quartermaster.services.capacity.calibration_status import calibration_status, pool_basis
from quartermaster.services.capacity.reduced_capacity import cause_of, present_state, windows_during
from quartermaster.services.delivery.meters import meter_health
from quartermaster.services.usage.tenant_demand import tenant_demand

pages = Blueprint("pools", __name__)
pages.add_app_template_filter(rough)

_DAYS = {"day": 1, "week": 7, "month": 31}
_HOUR = timedelta(hours=1)


@pages.get("/")
def overview() -> ResponseReturnValue:
    context = page_context()
    page = page_of(context.service.list_pools())
    states = {
        each.name: present_state(context.site, each, context.now)
        for each in page.rows
        if each.name in context.service.own_pools
    }
    return render_template("pools.html", page=page, states=states)


@pages.get("/console/pools/<name>")
def pool(name: str) -> ResponseReturnValue:
    context = page_context()
    # A pool of the site's own is shown without asking the peers.
    if name not in (pools := context.service.own_pools):
        pools = {each.name: each for each in context.service.list_pools()}
        if name not in pools:
            abort(404, str(unknown_pool(name, pools)))
        return render_template("pool_elsewhere.html", pool=pools[name])
    site, now, shown = context.site, context.now, pools[name]
    today = now.astimezone(context.zone).date()
    length = request.args.get("span", "week")
    if length not in _DAYS:
        abort(404, "A timeline shows a day, a week or a month.")
    # Some of the past comes first, since it shows how the plan has held.
    usual = today - timedelta(days=_DAYS[length] // 3)
    form = Form(request.args, date=usual.isoformat())
    first = form.optional("date", read_date)
    span = ChartSpan.of_days(first or usual, _DAYS[length], context.zone).as_asked(request.args)
    timeline, state = None, None
    with suppress(LimitReached):
        state = present_state(site, shown, now)
        timeline = Timeline.read(site, shown, span, now)
    return render_template(
        "pool.html",
        pool=shown,
        form=form,
        span=span,
        length=None if "from" in request.args else length,
        lengths=_DAYS,
        last_hour=ChartSpan.between(now - 0.75 * _HOUR, now + 0.25 * _HOUR, context.zone),
        timeline=timeline,
        state=state,
        windows=windows_during(site, shown, timeline.short) if timeline else [],
        cause_of=cause_of,
        basis=pool_basis(site, shown),
        calibration=calibration_status(site, shown, now) if context.is_operator else None,
        meter=meter_health(site, now).get(name) if context.is_operator else None,
    ), form.status


@pages.get("/console/pools/<name>/tenants")
def tenants(name: str) -> ResponseReturnValue:
    """Show who uses the hour around `at`."""
    context = page_context()
    if name not in (pools := context.service.own_pools):
        abort(404, str(unknown_pool(name, pools)))
    form = Form(request.args)
    at = form.optional("at", lambda text: read_time(text, context.zone)) or context.now
    start = ChartSpan(at, at, context.zone).floor(at, _HOUR)
    end = start + _HOUR
    found = tenant_demand(context.site, context.account, pools[name], start, end, context.now)
    return render_template(
        "pool_tenants.html",
        pool=pools[name],
        form=form,
        start=start,
        end=end,
        page=page_of(found),
    ), form.status
