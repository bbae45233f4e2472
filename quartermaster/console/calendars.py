"""The calendar of reservations: a month, a day, and an iCalendar feed."""

from calendar import Calendar
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from uuid import NAMESPACE_OID, uuid5

import icalendar
from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from quartermaster.console.context import open_service, page_context
from quartermaster.console.cookies import get_cookie, set_cookie
from quartermaster.console.events import CalendarEvent, Day, days_of, events_of, spread
from quartermaster.console.forms import page_of
from quartermaster.model.accounts import Account
from quartermaster.model.errors import InvalidRequest
from quartermaster.services.accounts import sessions
from quartermaster.services.agreements.agenda import MOST_AGREEMENTS, read_agenda

pages = Blueprint("calendars", __name__)

_MOST_COUNTED = 20_000
_FEED_DAYS_BACK, _FEED_DAYS_AHEAD, _MOST_FED = 7, 90, 2_000
_FEED_SPAN = (
    f"Occurrences from {_FEED_DAYS_BACK} days ago to {_FEED_DAYS_AHEAD} days ahead: "
    f"the first {_MOST_FED:,}, of at most {MOST_AGREEMENTS:,} agreements."
)
# Carries a new secret across one redirect, so that a reload makes no other.
_FEED_COOKIE = "feed"
_REFRESH = timedelta(hours=1)
_YEARS = range(2000, 9999)


@pages.get("/console/calendar")
def calendar() -> ResponseReturnValue:
    month = _asked_for("month", "%Y-%m").replace(day=1)
    days, is_whole = _filled(list(Calendar().itermonthdates(month.year, month.month)))
    return render_template(
        "calendar.html",
        month=month,
        before=month - timedelta(days=1),
        after=month + timedelta(days=31),
        days=days,
        is_whole=is_whole,
    )


@pages.get("/console/calendar/day")
def day() -> ResponseReturnValue:
    (found,), is_whole = _filled([_asked_for("date", "%Y-%m-%d")])
    return render_template(
        "calendar_day.html",
        day=found,
        before=found.date - timedelta(days=1),
        after=found.date + timedelta(days=1),
        page=page_of(found.events),
        is_whole=is_whole,
    )


@pages.get("/console/calendar/feed")
def feed_address() -> ResponseReturnValue:
    secret, address = get_cookie(_FEED_COOKIE), None
    holder, viewer = sessions.holder(g.site, secret, "feed", g.now), page_context().account
    if holder and (holder.name, holder.actor) == (viewer.name, viewer.actor):
        address = url_for("calendars.feed", secret=secret, _external=True)
    page = render_template(
        "calendar_feed.html",
        address=address,
        span=_FEED_SPAN,
        has_one=sessions.has_feed(g.site, viewer, g.now),
        asks="replace" in request.args,
    )
    response = current_app.make_response(page)
    set_cookie(response, _FEED_COOKIE, "")
    return response


@pages.post("/console/calendar/feed")
def replace_feed() -> ResponseReturnValue:
    secret = sessions.issue(g.site, page_context().account, "feed", g.now)
    response = redirect(url_for("calendars.feed_address"), 303)
    set_cookie(response, _FEED_COOKIE, secret, 60)
    return response


@pages.get("/console/calendar.ics")
def feed() -> ResponseReturnValue:
    """Serve the feed. Its secret is in the query, since the request log records paths."""
    account = sessions.holder(g.site, request.args.get("secret", ""), "feed", g.now)
    if account is None:
        abort(404, "There is no feed at this address. Make a new one on the calendar's page.")
    request.environ["quartermaster.account"] = account.actor
    current_app.config["authenticator"].pace(account.person)
    start, end = g.now - timedelta(_FEED_DAYS_BACK), g.now + timedelta(_FEED_DAYS_AHEAD)
    events, is_whole = _events(account, start, end, _MOST_FED)
    description = _FEED_SPAN + ("" if is_whole else " There are more than that now.")
    body = write_feed(events, description, g.now, end)
    return Response(body, mimetype="text/calendar")


def _asked_for(name: str, pattern: str) -> date:
    now = page_context().now.astimezone(page_context().zone)
    if not (text := request.args.get(name, "").strip()):
        return now.date()
    with suppress(ValueError):
        if (found := datetime.strptime(text, pattern).replace(tzinfo=now.tzinfo)).year in _YEARS:
            return found.date()
    raise InvalidRequest(
        f"Write the {name} like {now:{pattern}}, in a year from {_YEARS[0]} to {_YEARS[-1]}."
    )


def _filled(dates: list[date]) -> tuple[list[Day], bool]:
    """Return these days with their events, and whether that is all of them."""
    days = days_of(dates, page_context().zone)
    events, is_whole = _events(page_context().account, days[0].start, days[-1].end, _MOST_COUNTED)
    spread(events, days)
    return days, is_whole


def _events(
    viewer: Account, start: datetime, end: datetime, limit: int
) -> tuple[list[CalendarEvent], bool]:
    agenda = read_agenda(g.site, viewer, start, end, g.now, limit)
    # The agenda has the units of the site's own pools, removed ones too, but not of its peers'.
    units = {pool.name: pool.units for pool in open_service().known_pools()}
    return events_of(replace(agenda, units=agenda.units | units), viewer), agenda.is_whole


def write_feed(
    events: Sequence[CalendarEvent], description: str, now: datetime, end: datetime
) -> bytes:
    """Write the events as iCalendar. What never ends is shown up to `end`.

    Each occurrence is a single event, so a skip, a move or a cancellation needs no exception.
    """
    feed = icalendar.Calendar()
    feed.add("version", "2.0")
    feed.add("prodid", "-//Quartermaster//Reservations//EN")
    feed.add("x-wr-calname", "Quartermaster")
    feed.add("x-wr-caldesc", description)
    feed.add("refresh-interval", icalendar.vDuration(_REFRESH), {"VALUE": "DURATION"})
    # A spike can start together with the occurrence that it adds to.
    seen: Counter[str] = Counter()
    for event in events:
        identity = f"{event.series}/{event.start.timestamp()}"
        seen[identity] += 1
        mark = event.mark()
        note = f" [{mark}]" if mark else ""
        entry = icalendar.Event()
        entry.add("uid", str(uuid5(NAMESPACE_OID, f"{identity}/{seen[identity]}")))
        entry.add("dtstamp", now.astimezone(UTC))
        entry.add("dtstart", event.start.astimezone(UTC))
        entry.add("dtend", (event.end or end).astimezone(UTC))
        # Calendars export to spreadsheets, so a summary never begins with what a user wrote.
        entry.add(
            "summary", f"{'Reserved' if event.agreement else 'Out of use'}: {event.title}{note}"
        )
        entry.add("description", event.detail)
        entry.add("sequence", event.agreement.version - 1 if event.agreement else 0)
        entry.add("status", "TENTATIVE" if mark == "pending" else "CONFIRMED")
        # It is the pool that is busy, not the viewer.
        entry.add("transp", "TRANSPARENT")
        feed.add_component(entry)
    return bytes(feed.to_ical())
