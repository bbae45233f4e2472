"""The first tab: what needs attention."""

from flask import render_template
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.operator.blueprint import pages
from quartermaster.services.admin.attention import needing_attention
from quartermaster.services.agreements.queries import read_any_agreement

_SHOWN = 5


@pages.get("")
def overview() -> ResponseReturnValue:
    site, now = page_context().site, page_context().now
    found = needing_attention(site, now)
    lists = {"approvals": found.approvals, "degraded": found.degraded, "queued": found.queued}
    first = {
        name: [read_any_agreement(site, each.key, now) for each in known[:_SHOWN]]
        for name, known in lists.items()
    }
    return render_template("operating_attention.html", found=found, first=first)
