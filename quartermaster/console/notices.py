"""The page on which a person chooses where their notices go, and which they get."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console.context import page_context
from quartermaster.console.forms import Form
from quartermaster.model.accounts import Role
from quartermaster.model.notices import ContactChange, NoticeKind
from quartermaster.model.time.zone_names import check_zone, zone_names
from quartermaster.services.notifications import contacts

pages = Blueprint("notices", __name__)

_KINDS = {
    NoticeKind.STARTING: "A reservation is about to start",
    NoticeKind.ENDING: "A reservation is about to end",
    NoticeKind.DECIDED: "A request is approved or rejected, or its wait in the queue runs out",
    NoticeKind.DEGRADED: "A reservation gets less than was promised, or is restored",
    NoticeKind.ALLOWANCE: "An allowance for bursts runs low",
    NoticeKind.TURN: "A request's turn in the queue has come",
    NoticeKind.UNUSED: "An unused reservation is about to be released",
    NoticeKind.APPROVALS: "Anyone's request waits for approval",
    NoticeKind.AT_RISK: "Anyone's reservation gets less than was promised",
}


@pages.route("/console/notices", methods=["GET", "POST"])
def settings() -> ResponseReturnValue:
    site, account = page_context().site, page_context().account
    choices = contacts.read_contact(site, account.actor)
    contact, is_operator = choices.contact, account.person.role is Role.OPERATOR
    kinds = {kind: _KINDS[kind] for kind in NoticeKind if is_operator or not kind.is_for_operators}
    stored = {
        "email": contact.address or "",
        "channel": contact.channel or "",
        "timezone": contact.timezone or "",
    }
    form, wanted = Form(request.form, **stored), frozenset(kinds) - contact.off
    if request.method == "POST":
        wanted = frozenset(kind for kind in kinds if kind in request.form.getlist("kind"))
        # What is left as it was goes on following the identity provider, or the site.
        new = {name: text for name in stored if (text := form.typed[name].strip()) != stored[name]}
        if new.get("email"):
            with form.blaming("email"):
                contacts.check_new_address(site, new["email"])
        form.optional("timezone", check_zone)
        if not form.mistakes:
            with form.blaming():
                change = ContactChange(
                    address=new.get("email"),
                    channel=new.get("channel"),
                    timezone=new.get("timezone"),
                    off=frozenset(kinds) - wanted,
                    on=wanted,
                )
                contacts.set_own_contact(site, account, change)
                return redirect(url_for(".settings", done="saved"), 303)
    page = render_template(
        "notices.html",
        form=form,
        choices=choices,
        kinds=kinds,
        wanted=wanted,
        zones=sorted(zone_names()),
    )
    return page, form.status
