"""A tenant's quotas and money, for the account's pages and a project's."""

from collections import deque
from datetime import UTC, datetime, timedelta
from typing import Any

from flask import render_template, request
from flask.typing import ResponseReturnValue
from werkzeug import Response

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form, page_of
from quartermaster.formats.spreadsheets import statement_csv
from quartermaster.model.accounts import Account
from quartermaster.model.billing.money import Balance, StatementLine
from quartermaster.model.errors import InvalidRequest
from quartermaster.services.billing import bank

_RECENT_DAYS, _RECENT_LINES = 31, 8
_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_YEARS = range(1970, 9999)


def holdings(tenant: str, *, is_member: bool = True) -> dict[str, Any]:
    """Return what the macros of holdings.html show."""
    context = page_context()
    site, now = context.site, context.now
    balance: Balance | None = None
    if is_member:
        balance = bank.balance(site, tenant, now)
    elif context.service.settings.tariff.bank:
        # An operator's look must not open the account, which would start its funding.
        (balance,) = bank.overview(site, now, [tenant]).balances
    lines: deque[StatementLine] = deque(maxlen=_RECENT_LINES)
    if balance:
        lines += bank.statement(site, tenant, now - timedelta(_RECENT_DAYS), _LAST, now)
    return {
        "rules": context.service.entitlements(Account(tenant)),
        "balance": balance,
        "lines": list(reversed(lines)),
        "days": _RECENT_DAYS,
    }


def statement_page(tenant: str, download: str, back: str | None = None) -> ResponseReturnValue:
    """Render the month that is asked for, in the viewer's time zone."""
    context = page_context()
    form = Form(request.args)
    this_month = _month(f"{context.now.astimezone(context.zone):%Y-%m}")
    start = form.optional("month", _month) or this_month
    end = (start + timedelta(31)).replace(day=1)
    if not form.mistakes:
        form.typed["month"] = f"{start:%Y-%m}"
    has_bank = context.service.settings.tariff.bank is not None
    lines = list(bank.statement(context.site, tenant, start, end, context.now)) if has_bank else []
    page = render_template(
        "statement.html",
        tenant=tenant,
        has_bank=has_bank,
        form=form,
        month=start,
        earlier=f"{start - timedelta(1):%Y-%m}",
        later=f"{end:%Y-%m}" if start < this_month else None,
        lines=lines,
        page=page_of(lines[::-1]),
        download=download,
        back=back,
    )
    return page, form.status


def statement_file(tenant: str) -> Response:
    context = page_context()
    lines = bank.statement(context.site, tenant, _FIRST, _LAST, context.now)
    headers = {"Content-Disposition": "attachment; filename=statement.csv"}
    return Response(statement_csv(lines), mimetype="text/csv", headers=headers)


def _month(text: str) -> datetime:
    try:
        start = datetime.strptime(text, "%Y-%m").replace(tzinfo=page_context().zone)
    except ValueError:
        start = _FIRST
    if start.year not in _YEARS:
        raise InvalidRequest("Give a month like 2027-03.")
    return start
