"""The `reserve`, `renew`, `cancel` and `change` commands."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from quartermaster.cli.login import Login
from quartermaster.cli.options import (
    CostsOnly,
    Json,
    Negotiate,
    PartName,
    Preemptible,
    Reference,
    TimeZone,
)
from quartermaster.cli.output import print_note, print_result, utc_text
from quartermaster.cli.tenant.term_flags import check_starts, with_term_flags
from quartermaster.formats.parsing.times import parse_end, parse_length, parse_moment
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import ApprovalRequired, InvalidRequest
from quartermaster.model.sharing import PolicyRefused

if TYPE_CHECKING:
    from quartermaster.model.agreements.agreement import Offer
    from quartermaster.model.agreements.parts import Part


@with_term_flags
def reserve(
    offer: "Offer",
    negotiate: Negotiate = False,
    pick: Annotated[
        str | None,
        Option(
            metavar="WHICH",
            help="Negotiate unattended: a row, best, cheapest, earliest or largest.",
        ),
    ] = None,
    asap: Annotated[
        bool, Option("--asap", help="Take the earliest start at which all of it fits.")
    ] = False,
    wait: Annotated[
        bool, Option("--wait", help="If it does not fit, join the queue for up to 30 days.")
    ] = False,
    wait_for: Annotated[
        str | None, Option(metavar="LENGTH", help="Like --wait, but for this long.")
    ] = None,
    pending: Annotated[
        bool, Option("--pending", help="Wait for the operator's approval, if a pool needs it.")
    ] = False,
    callback: Annotated[
        str | None, Option(metavar="URL", help="Like --pending, and send the decision there.")
    ] = None,
    hold: Annotated[
        str | None, Option(metavar="LENGTH", help="Keep it only this long, unless you renew it.")
    ] = None,
    preemptible: Preemptible = False,
    agreement_id: Annotated[
        str | None, Option("--id", help="Your id for it. Sent twice, it books once.")
    ] = None,
    name: Annotated[str | None, Option(help="A name to show in lists.")] = None,
    on_behalf_of: Annotated[
        str | None, Option(metavar="USER", help="As a broker: whom it is for.")
    ] = None,
    dry_run: CostsOnly = False,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Book capacity, from flags or from a file."""
    from quartermaster.cli.tenant.picking import note_ignored_preference, picker
    from quartermaster.cli.views.agreement import print_agreement
    from quartermaster.cli.views.costs import print_preview
    from quartermaster.cli.views.delivery import print_ways_to_submit
    from quartermaster.model.agreements.agreement import State
    from quartermaster.model.agreements.queue import DEFAULT_WAIT, as_soon_as_possible

    if (asap or wait or wait_for is not None) and (negotiate or pick is not None):
        raise InvalidRequest("--asap and --wait do not negotiate. Drop --negotiate and --pick.")
    if dry_run and (negotiate or pick is not None):
        raise InvalidRequest("--dry-run does not negotiate. For counter-offers, run `quote`.")
    if wait or wait_for is not None:
        longest = DEFAULT_WAIT if wait_for is None else parse_length(wait_for, "--wait-for")
        offer = replace(offer, wait_until=longest)
    offer = as_soon_as_possible(offer) if asap else offer
    strategy = picker(pick, as_json=as_json) if negotiate or pick is not None else None
    offer = replace(offer, on_behalf_of=on_behalf_of, preemptible=preemptible or offer.preemptible)
    if hold is not None:
        offer = replace(offer, initial_termination=parse_length(hold, "--hold"))
    with login.connect() as client:
        check_starts(offer, lambda: client.has_booked(agreement_id or offer.agreement_id))
        book = partial(client.bargain, strategy=strategy) if strategy else client.reserve
        try:
            if dry_run:
                pending = pending or callback is not None
                preview = client.preview(offer, pending=pending, agreement_id=agreement_id)
                print_preview(preview, as_json=as_json)
                return
            handle = book(
                offer, pending=pending, callback=callback, agreement_id=agreement_id, name=name
            )
        except (NoCapacity, PolicyRefused) as refusal:
            if strategy is None:
                refusal.add_note("Add --negotiate to pick from what the site can offer instead.")
            if strategy is None and isinstance(refusal, NoCapacity):
                refusal.add_note("Or add --asap for the earliest start, or --wait to queue.")
            raise
        except ApprovalRequired as refusal:
            refusal.add_note("Add --pending to ask for that.")
            raise
        agreement = handle.read()
        # They say at once if the site will not judge a guarantee, or grants less than was asked.
        verdicts = handle.verdicts() if offer.foreign else None
        deliveries = handle.deliveries()
    note_ignored_preference(offer.preference, agreement.sites)
    shown = deliveries if as_json else None
    print_agreement(
        agreement, handle.address, count=3, as_json=as_json, deliveries=shown, verdicts=verdicts
    )
    if agreement.place:
        if not as_json:
            typer.echo(f"\nIt waits in the queue. To leave: quartermaster cancel {agreement.key}")
        return
    if not as_json:
        print_ways_to_submit(deliveries)
    if agreement.state is State.PENDING and not as_json:
        typer.echo(f"\nIt awaits approval. To see the decision: quartermaster show {agreement.key}")
    if hold is not None and not as_json:
        typer.echo(f"\nThis is a hold. To keep it: quartermaster renew {agreement.key}")


def renew(
    reference: Reference,
    until: Annotated[str | None, Option(metavar="TIME", help="The new termination time.")] = None,
    length: Annotated[
        str | None, Option("--for", metavar="LENGTH", help="The same, counted from now.")
    ] = None,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Keep a hold to its end, or set how long an agreement lives."""
    if until is not None and length is not None:
        raise InvalidRequest("Give only one of --until or --for.")
    time = None if until is None else parse_moment(until, "--until")
    lifetime = None if length is None else parse_length(length, "--for")
    # The site would destroy the agreement, which is too much for a mistyped year.
    if (time and time <= datetime.now(UTC)) or (lifetime is not None and lifetime <= timedelta(0)):
        raise InvalidRequest("That time has passed. Give a later one, or use `cancel` to end it.")
    with login.connect() as client:
        handle = client.agreement(reference)
        granted = handle.renew(time or lifetime)
    print_result(
        {"key": handle.key, "termination_time": granted},
        f"The termination time of {reference} is now: {utc_text(granted)}.",
        as_json,
    )


def cancel(
    reference: Reference,
    reason: Annotated[str | None, Option(help="Why, for the site's records.")] = None,
    dry_run: CostsOnly = False,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Terminate an agreement and free its capacity."""
    with login.connect() as client:
        handle = client.agreement(reference)
        if dry_run:
            from quartermaster.cli.views.costs import print_preview

            print_preview(handle.preview_termination(), as_json=as_json)
            return
        was_waiting = handle.read().place
        handle.terminate(reason=reason)
    outcome = "It has left the queue." if was_waiting else "Its capacity is free."
    print_result(
        {"key": handle.key, "state": "Terminated"},
        f"Terminated {reference}. {outcome}",
        as_json,
    )


def change(
    reference: Reference,
    part: PartName = None,
    quantity: Annotated[
        str | None, Option(metavar="AMOUNT", help="Grow or shrink to this.")
    ] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="The new end, or 'never'.")] = None,
    extend: Annotated[str | None, Option(metavar="LENGTH", help="End this much later.")] = None,
    trend: Annotated[
        str | None, Option(metavar="RATE", help="Growth each month since its start: 5%, or 0.")
    ] = None,
    spike: Annotated[
        list[str] | None, Option(metavar="EXTRA", help="On top: '4 from TIME to TIME'.")
    ] = None,
    skip: Annotated[
        list[str] | None, Option(metavar="TIME", help="Drop the occurrence of that time or day.")
    ] = None,
    unskip: Annotated[
        list[str] | None, Option(metavar="TIME", help="Book a skipped occurrence again.")
    ] = None,
    move: Annotated[
        tuple[str, str] | None,
        Option(metavar="TIME TIME", help="Move an occurrence, from a time or day to another."),
    ] = None,
    follow: Annotated[
        str | None,
        Option(metavar="CEILING", help="Let the site refit it to its usage up to this, or 'off'."),
    ] = None,
    alternative: Annotated[
        list[int] | None,
        Option(metavar="N", min=1, help="Take this one of the alternatives that `show` lists."),
    ] = None,
    budget: Annotated[
        str | None,
        Option(metavar="MONEY", help="The most that it may cost from now on, like '50 EUR'."),
    ] = None,
    currency: Annotated[
        str | None, Option(metavar="CODE", help="At a broker: show the price in this, like USD.")
    ] = None,
    time_zone: TimeZone = None,
    dry_run: CostsOnly = False,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Change an agreement exactly as asked, or leave it as it is."""
    from quartermaster.cli.tenant.picking import note_ignored_preference
    from quartermaster.cli.views.agreement import print_agreement
    from quartermaster.cli.views.costs import print_preview
    from quartermaster.cli.views.delivery import pick_alternatives
    from quartermaster.formats.changes import Changes, part_named
    from quartermaster.formats.parsing.occurrences import (
        parse_move,
        parse_skipped,
        parse_start,
        parse_trend,
        split_spike,
    )
    from quartermaster.formats.parsing.quantities import parse_ceiling, parse_quantity
    from quartermaster.formats.reservation_file.reader import SpikeSection
    from quartermaster.model.peers import Preference

    changes = Changes(
        quantity=None if quantity is None else parse_quantity(quantity),
        end=None if end is None else parse_end(end, "--end", time_zone),
        extend=None if extend is None else parse_length(extend, "--extend"),
        trend=None if trend is None else parse_trend(trend, time_zone),
        spikes=[SpikeSection(**split_spike(text)).spike(time_zone) for text in spike or ()],
        follow=None if follow is None else parse_ceiling(follow),
    )
    if alternative and any(
        value not in (None, []) for value in (part, skip, unskip, move, currency, *changes.values())
    ):
        raise InvalidRequest("An alternative is taken as it is. Give --alternative by itself.")
    with login.connect() as client:
        handle = client.agreement(reference)
        if skip or unskip or move:
            series = part_named(handle.read(), part)
            changes["skip"] = [parse_start(day, "--skip", series, time_zone) for day in skip or ()]
            changes["unskip"] = [
                parse_skipped(day, "--unskip", series, time_zone) for day in unskip or ()
            ]
            changes["move"] = move and parse_move(*move, "--move", series, time_zone)
        picked = pick_alternatives(handle.read(), alternative) if alternative else []
        if dry_run:
            preview = (
                handle.preview_alternative(*picked, budget=budget)
                if picked
                else handle.preview_change(part, budget=budget, currency=currency, **changes)
            )
            _note_days_left_out(preview.terms.parts if end and preview.terms else (), time_zone)
            print_preview(preview, as_json=as_json)
            return
        if picked:
            agreement = handle.take_alternative(*picked, budget=budget)
        else:
            agreement = handle.change(part, budget=budget, currency=currency, **changes)
        versions = handle.versions()
    note_ignored_preference(Preference(currency=currency) if currency else None, agreement.sites)
    _note_days_left_out(agreement.parts if end else (), time_zone)
    print_agreement(agreement, handle.address, versions, count=3, as_json=as_json)


def _note_days_left_out(parts: Iterable["Part"], time_zone: str | None) -> None:
    from quartermaster.formats.parsing.last_days import day_left_out

    for note in filter(None, (day_left_out(part, time_zone) for part in parts)):
        print_note(note)
