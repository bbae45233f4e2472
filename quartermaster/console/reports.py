"""The report: whether each pool kept its promise."""

from datetime import UTC, date, datetime, time, timedelta

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from quartermaster.console.chart_spans import read_date
from quartermaster.console.context import page_context
from quartermaster.console.forms import Form
from quartermaster.model.delivery import report_text
from quartermaster.services.delivery.report import report_for

pages = Blueprint("reports", __name__)

_DAY = timedelta(days=1)


@pages.get("/console/report")
def report() -> ResponseReturnValue:
    context = page_context()
    today = context.now.astimezone(context.zone).date()
    this_month = today.replace(day=1)
    form = Form(request.args, first=this_month.isoformat(), last=today.isoformat())
    first, last = form.required("first", read_date), form.required("last", read_date)
    found = None
    if first and last:
        with form.blaming():
            start, end = _midnight(first), _midnight(last + _DAY)
            found = report_for(context.site, context.account, start, end, context.now)
    return render_template(
        "report.html",
        form=form,
        report=found,
        text=report_text,
        usual_spans={
            "Last 7 days": (today - 6 * _DAY, today),
            "This month": (this_month, today),
            "Last month": ((this_month - _DAY).replace(day=1), this_month - _DAY),
        },
    ), form.status


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), page_context().zone).astimezone(UTC)
