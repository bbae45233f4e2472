"""The quotas, shares and money of the account that the viewer acts for."""

from flask import Blueprint, render_template, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console import statements
from quartermaster.console.context import page_context

pages = Blueprint("accounts", __name__)


@pages.get("/console/account")
def account() -> ResponseReturnValue:
    return render_template("account.html", **statements.holdings(page_context().account.name))


@pages.get("/console/account/statement")
def statement() -> ResponseReturnValue:
    return statements.statement_page(page_context().account.name, url_for(".download"))


@pages.get("/console/account/statement.csv")
def download() -> ResponseReturnValue:
    return statements.statement_file(page_context().account.name)
