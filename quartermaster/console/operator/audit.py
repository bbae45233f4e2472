"""The audit log's tab."""

from flask import render_template, request
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, page_of, rows_needed
from quartermaster.console.operator.blueprint import as_moment, filter_text, pages
from quartermaster.console.words import named
from quartermaster.services.admin.audit import search_audit_log
from quartermaster.services.agreements.history import names_of
from quartermaster.services.agreements.queries import is_key

_MOST_EVENTS = 10_000


@pages.get("/audit")
def audit() -> ResponseReturnValue:
    site, form = page_context().site, Form(request.args)
    events = search_audit_log(
        site,
        min(rows_needed(), _MOST_EVENTS),
        actor=filter_text(form, "actor"),
        subject=filter_text(form, "subject"),
        since=form.optional("since", as_moment),
    )
    page = page_of(events[::-1])
    known = names_of(site, (text for e in page.rows for text in (e.subject, e.detail)))
    return render_template(
        "operating_audit.html",
        form=form,
        page=page,
        names={key: named(each) for key, each in known.items()},
        is_key=is_key,
        most=_MOST_EVENTS,
    ), form.status
