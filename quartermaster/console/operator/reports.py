"""The tabs of shares and balances."""

from datetime import timedelta

from flask import render_template, request
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, page_of
from quartermaster.console.operator.blueprint import as_moment, filter_text, pages
from quartermaster.model.delivery.usage import REVIEW_DAYS
from quartermaster.model.errors import InvalidRequest
from quartermaster.services.accounts.management import list_accounts
from quartermaster.services.billing import bank
from quartermaster.services.usage.sla_reports import report_rules


@pages.get("/shares")
def shares() -> ResponseReturnValue:
    context, reports = page_context(), []
    span = {"from": context.now - timedelta(REVIEW_DAYS), "to": context.now}
    usual = {name: f"{time.astimezone(context.zone):%Y-%m-%dT%H:%M}" for name, time in span.items()}
    form = Form(request.args, **usual)
    start, end = form.required("from", as_moment), form.required("to", as_moment)
    tenant, pool = filter_text(form, "tenant"), filter_text(form, "pool")
    pools = {name: each for name, each in context.known_pools.items() if pool in (None, name)}
    if start and end:
        with form.blaming("to"):
            reports = report_rules(context.site, pools, start, end, context.now)
    page = page_of([each for each in reports if tenant in (None, each.consumer, *each.tenants)])
    return render_template("operating_shares.html", form=form, page=page), form.status


@pages.get("/balances")
def balances() -> ResponseReturnValue:
    site, form = page_context().site, Form(request.args)
    text = (filter_text(form, "tenant") or "").casefold()
    page = page_of([each.name for each in list_accounts(site) if text in each.name.casefold()])
    try:
        overview = bank.overview(site, page_context().now, page.rows)
    except InvalidRequest:
        # The page says that there is no bank.
        overview = None
    return render_template(
        "operating_balances.html", form=form, page=page, overview=overview
    ), form.status
