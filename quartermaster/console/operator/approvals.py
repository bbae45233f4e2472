"""Approving and rejecting the agreements that wait."""

from functools import partial

from flask import render_template, request
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, as_label, page_of
from quartermaster.console.operator.blueprint import acting, done, filter_text, pages
from quartermaster.services.admin.attention import awaits_approval
from quartermaster.services.agreements import approvals as decisions
from quartermaster.services.agreements.queries import list_agreements, read_any_agreement


@pages.get("/approvals")
def approvals() -> ResponseReturnValue:
    return _page(Form(request.args))


@pages.post("/approvals/<key>/approve")
def approve(key: str) -> ResponseReturnValue:
    form = Form(request.values)
    with form.blaming():
        approved = decisions.approve(acting(), key, page_context().now)
        return done("approvals", "approved-degraded" if approved.degradations else "approved")
    return _page(form)


@pages.post("/approvals/<key>/reject")
def reject(key: str) -> ResponseReturnValue:
    form = Form(request.values)
    if reason := form.required(f"reason-{key}", partial(as_label, "The reason")):
        with form.blaming():
            decisions.reject(acting(), key, reason, page_context().now)
            return done("approvals", "rejected")
    return _page(form)


def _page(form: Form) -> ResponseReturnValue:
    context = page_context()
    tenant, pool = filter_text(form, "tenant"), filter_text(form, "pool")
    known = list_agreements(context.site, context.account, context.now)
    waiting = list(filter(awaits_approval, known))
    page = page_of([a for a in waiting if tenant in (None, a.tenant) and pool in (None, *a.pools)])
    return render_template(
        "operating_approvals.html",
        form=form,
        page=page,
        waiting=waiting,
        agreements=[read_any_agreement(context.site, each.key, context.now) for each in page.rows],
    ), form.status
