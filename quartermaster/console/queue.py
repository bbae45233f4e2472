"""The requests that wait in the queue: the viewer's, or everyone's for an operator."""

from contextlib import suppress

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.forms import page_of
from quartermaster.model.errors import ResourceUnknown
from quartermaster.services.agreements import queries

pages = Blueprint("queue", __name__)


@pages.get("/console/queue")
def list_() -> ResponseReturnValue:
    site, account, now = page_context().site, page_context().account, page_context().now
    waiting = [each for each in queries.list_agreements(site, account, now) if each.place]
    page = page_of(sorted(waiting, key=lambda each: (each.pools, each.place)))
    requests = []
    for row in page.rows:
        # It may have left the queue since it was listed.
        with suppress(ResourceUnknown):
            if (agreement := queries.read_agreement(site, account, row.key, now)).place:
                requests.append(agreement)
    return render_template("queue.html", page=page, requests=requests)
