"""The viewer's own quotas, shares and money."""

from collections import deque
from datetime import UTC, datetime, timedelta

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue
from werkzeug import Response

from quartermaster.console.context import page_context
from quartermaster.formats.spreadsheets import statement_csv
from quartermaster.model.billing.money import StatementLine
from quartermaster.services.billing import bank

pages = Blueprint("accounts", __name__)

_RECENT_DAYS, _RECENT_LINES = 31, 30
_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


@pages.get("/console/account")
def account() -> ResponseReturnValue:
    site, viewer, now = page_context().site, page_context().account, page_context().now
    lines: deque[StatementLine] = deque(maxlen=_RECENT_LINES)
    if balance := bank.balance(site, viewer.name, now):
        lines += bank.statement(site, viewer.name, now - timedelta(_RECENT_DAYS), _LAST, now)
    return render_template(
        "account.html",
        rules=page_context().service.entitlements(viewer),
        balance=balance,
        lines=lines,
        days=_RECENT_DAYS,
    )


@pages.get("/console/account/statement.csv")
def statement() -> ResponseReturnValue:
    context = page_context()
    lines = bank.statement(context.site, context.account.name, _FIRST, _LAST, context.now)
    headers = {"Content-Disposition": "attachment; filename=statement.csv"}
    return Response(statement_csv(lines), mimetype="text/csv", headers=headers)
