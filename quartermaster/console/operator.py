"""The operators' tabs: approvals, maintenance, shares, balances and the audit log."""

from datetime import datetime, timedelta
from functools import partial

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, as_label, page_of, rows_needed
from quartermaster.console.maintenance_form import Preview, preview_or_plan
from quartermaster.formats.parsing.times import parse_moment
from quartermaster.model.agreements.agreement import State
from quartermaster.model.delivery.usage import REVIEW_DAYS
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.units import format_amount
from quartermaster.services.accounts.management import audit_log, list_accounts
from quartermaster.services.agreements import approvals
from quartermaster.services.agreements.history import names_of
from quartermaster.services.agreements.queries import list_agreements, read_any_agreement
from quartermaster.services.billing import bank
from quartermaster.services.capacity import maintenance as windows
from quartermaster.services.site import Site
from quartermaster.services.usage.sla_reports import report_rules

pages = Blueprint("operating", __name__, url_prefix="/console/operate")

_MOST_EVENTS = 10_000


@pages.before_request
def _admit_only_operators() -> None:
    if not page_context().is_operator:
        abort(403, "This page is for the site's operators.")


@pages.get("")
def overview() -> ResponseReturnValue:
    return _approvals(Form({}))


@pages.post("/approvals/<key>/approve")
def approve(key: str) -> ResponseReturnValue:
    form = Form(request.form)
    with form.blaming():
        approvals.approve(_acting(), key, page_context().now)
        return _done("overview", "approved")
    return _approvals(form)


@pages.post("/approvals/<key>/reject")
def reject(key: str) -> ResponseReturnValue:
    form = Form(request.form)
    if reason := form.required(f"reason-{key}", partial(as_label, "The reason")):
        with form.blaming():
            approvals.reject(_acting(), key, reason, page_context().now)
            return _done("overview", "rejected")
    return _approvals(form)


@pages.get("/maintenance")
def maintenance() -> ResponseReturnValue:
    return _maintenance(Form({}))


@pages.post("/maintenance")
def plan() -> ResponseReturnValue:
    form = Form(request.form)
    preview = preview_or_plan(form)
    if preview or form.mistakes:
        return _maintenance(form, preview)
    return _done("maintenance", "planned")


@pages.post("/maintenance/<key>/cancel")
def cancel(key: str) -> ResponseReturnValue:
    form = Form({})
    with form.blaming():
        windows.cancel(_acting(), key, page_context().now)
        return _done("maintenance", "cancelled")
    return _maintenance(form)


@pages.get("/shares")
def shares() -> ResponseReturnValue:
    context, reports = page_context(), []
    span = {"from": context.now - timedelta(REVIEW_DAYS), "to": context.now}
    usual = {name: f"{time.astimezone(context.zone):%Y-%m-%d %H:%M}" for name, time in span.items()}
    form = Form(request.args, **usual)
    start, end = form.required("from", _moment), form.required("to", _moment)
    if start and end:
        with form.blaming("to"):
            reports = report_rules(context.site, context.known_pools, start, end, context.now)
    return render_template("operating_shares.html", form=form, page=page_of(reports)), form.status


@pages.get("/balances")
def balances() -> ResponseReturnValue:
    site, now = page_context().site, page_context().now
    page = page_of(list_accounts(site))
    try:
        found, books = bank.overview(site, now, [each.name for each in page.rows])
    except InvalidRequest:
        # The page says that there is no bank.
        found, books = [], {}
    return render_template("operating_balances.html", page=page, balances=found, books=books)


@pages.get("/audit")
def audit() -> ResponseReturnValue:
    form = Form(request.args)
    events = audit_log(
        page_context().site,
        min(rows_needed(), _MOST_EVENTS),
        actor=form.optional("actor", partial(as_label, "The actor")),
        subject=form.optional("subject", partial(as_label, "The subject")),
        since=form.optional("since", _moment),
    )
    page = page_of(events[::-1])
    names = names_of(page_context().site, (event.subject for event in page.rows))
    return render_template(
        "operating_audit.html", form=form, page=page, names=names, most=_MOST_EVENTS
    ), form.status


def _approvals(form: Form) -> ResponseReturnValue:
    context = page_context()
    known = list_agreements(context.site, context.account, context.now)
    page = page_of([each for each in known if each.state is State.PENDING and not each.place])
    return render_template(
        "operating_approvals.html",
        form=form,
        page=page,
        agreements=[read_any_agreement(context.site, each.key, context.now) for each in page.rows],
    ), form.status


def _maintenance(form: Form, preview: Preview | None = None) -> ResponseReturnValue:
    pools = page_context().service.own_pools.values()
    return render_template(
        "operating_maintenance.html",
        form=form,
        preview=preview,
        names=page_context().agreement_names() if preview else {},
        page=page_of(windows.list_windows(page_context().site, page_context().now)),
        choices=[(p.name, f"{p.name} ({format_amount(p.capacity)} {p.units})") for p in pools],
    ), form.status


def _acting() -> Site:
    return page_context().site.acting_as(page_context().account.actor)


def _done(tab: str, what: str) -> ResponseReturnValue:
    return redirect(url_for(f".{tab}", done=what, page=request.args.get("page")), 303)


def _moment(text: str) -> datetime:
    return parse_moment(text, "The time", page_context().zone.key)
