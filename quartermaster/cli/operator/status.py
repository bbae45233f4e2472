"""The `enforcement`, `peers` and `audit` commands, which show the site's state and history."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from quartermaster.cli.access import open_site
from quartermaster.cli.options import Data, Database, Json, TimeZone
from quartermaster.cli.output import print_json, print_table, utc_text, visible
from quartermaster.formats.parsing.times import parse_moment
from quartermaster.model.limits import check_label
from quartermaster.model.units import format_amount

if TYPE_CHECKING:
    from quartermaster.broker.peers.status import PeerStatus, Unsettled
    from quartermaster.enforcement.status import PoolStatus


def enforcement(
    return_to_use: Annotated[
        str | None,
        Option(metavar="ALLOTMENT", help="Take your word that a quarantined one is clean."),
    ] = None,
    forget: Annotated[
        str | None,
        Option(metavar="POOL", help="Give up the allotments of a pool that is enforced no longer."),
    ] = None,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Show each back end and meter, and allotments that lack something or are in quarantine."""
    from quartermaster.enforcement import quarantine, reconciler
    from quartermaster.enforcement.status import statuses

    now = datetime.now(UTC)
    with open_site(data, database) as site:
        if return_to_use is not None:
            check_label(return_to_use, "--return-to-use")
            quarantine.return_to_use(site, return_to_use, now)
            typer.echo(f"What {return_to_use} held is back in use.", err=as_json)
        if forget is not None:
            check_label(forget, "--forget")
            names = ", ".join(reconciler.forget(site, forget, now)) or "none"
            typer.echo(f"Forgotten. Remove these at the back end yourself: {names}.", err=as_json)
        pools = statuses(site, now)
    if as_json:
        print_json(pools)
    else:
        _print_enforcement(pools)


def _print_enforcement(pools: "list[PoolStatus]") -> None:
    headings = ["Pool", "Back end", "Last check", "Lacking", "Quarantined", "Problem"]
    rows = (
        [
            p.pool,
            p.kind,
            utc_text(p.checked_at),
            str(p.lacking),
            str(p.quarantined),
            p.problem or "",
        ]
        for p in pools
        if p.kind != "none"
    )
    print_table(headings, rows, empty="No pool is enforced.")
    losses = [
        [p.pool, format_amount(w.amount or 0), utc_text(w.start), utc_text(w.end), w.reason]
        for p in pools
        for w in p.losses
    ]
    if losses:
        typer.echo()
        print_table(["Lowered pool", "By", "From", "Until", "Reason"], losses)
    meters = [
        [p.pool, utc_text(p.meter.checked_at), p.meter.problem or ""] for p in pools if p.meter
    ]
    if meters:
        typer.echo()
        print_table(["Metered pool", "Last reading", "Problem"], meters)
    troubled = [
        [
            *(a.name, pool.pool, a.tenant, a.agreement, visible(a.part), a.state),
            *(*map(format_amount, (a.owed, a.delivered, a.held)), a.problem or ""),
        ]
        for pool in pools
        for a in pool.allotments
    ]
    if troubled:
        typer.echo()
        whose = ["Allotment", "Pool", "Tenant", "Agreement", "Part"]
        print_table([*whose, "State", "Owed", "Delivered", "Held", "Problem"], troubled)


def peers(data: Data = None, database: Database = None, as_json: Json = False) -> None:
    """Show each peer's record and last problem, and the co-reservations that are unsettled."""
    from quartermaster.broker.peers.status import peer_status, unsettled

    with open_site(data, database) as site:
        statuses, subs = peer_status(site, datetime.now(UTC)), unsettled(site)
    if as_json:
        print_json({"peers": list(map(_peer_json, statuses)), "unsettled": subs})
        return
    counts = ["Asked", "Answered", "Booked", "Failed"]
    print_table(
        ["Peer", "Pools", *counts, "Answers in", "Last problem"],
        map(_peer_row, statuses),
        empty="This site has no peers. Add [peers.NAME] to its site file.",
    )
    if subs:
        typer.echo("\nNot yet all booked or all released:")
        _print_unsettled(subs)


def _peer_json(peer: "PeerStatus") -> dict[str, object]:
    return {
        "name": peer.name,
        "url": peer.url,
        **vars(peer),
        "pools": [pool.name for pool in peer.pools or ()],
        "last_used": peer.last_used and datetime.fromtimestamp(peer.last_used, UTC),
    }


def _peer_row(peer: "PeerStatus") -> list[str]:
    return [
        peer.name,
        ", ".join(pool.name for pool in peer.pools or ()),
        *map(str, (peer.asked, peer.answered, peer.booked, peer.failed)),
        "" if peer.seconds is None else f"{1000 * peer.seconds:.0f} ms",
        f"{utc_text(peer.problem_at)}: {visible(peer.problem)}" if peer.problem else "",
    ]


def _print_unsettled(subs: "Sequence[Unsettled]") -> None:
    rows = (
        (sub.tenant, sub.agreement_id, sub.peer, ", ".join(sub.parts), sub.step, sub.problem or "")
        for sub in subs
    )
    print_table(
        ["Tenant", "Agreement", "Peer", "Parts", "Step", "Problem"],
        (list(map(visible, row)) for row in rows),
    )


def audit(
    since: Annotated[str | None, Option(metavar="TIME", help="Only from then on.")] = None,
    actor: Annotated[str | None, Option(metavar="NAME", help="A user, or local:LOGIN.")] = None,
    subject: Annotated[
        str | None, Option(metavar="NAME", help="A user, a pool, or an agreement's name or id.")
    ] = None,
    limit: Annotated[int, Option(min=1, max=1_000_000, help="Only the latest so many.")] = 100,
    time_zone: TimeZone = None,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Show who did what, oldest first."""
    from quartermaster.services.admin.audit import search_audit_log
    from quartermaster.services.agreements.history import names_of

    start = None if since is None else parse_moment(since, "--since", time_zone)
    for flag, name in (("--actor", actor), ("--subject", subject)):
        if name is not None:
            check_label(name, flag)
    with open_site(data, database) as site:
        events = search_audit_log(site, limit, since=start, actor=actor, subject=subject)
        names = names_of(site, (event.subject for event in events))
    if as_json:
        named = {key: each._asdict() for key, each in names.items()}
        unnamed = {"agreement_id": None, "name": None}
        print_json([asdict(event) | named.get(event.subject, unnamed) for event in events])
        return
    shown = {key: f"{key} ({each.name or each.agreement_id})" for key, each in names.items()}
    cells = ((e, shown.get(e.subject, e.subject)) for e in events)
    rows = ([utc_text(e.at), *map(visible, (e.who, e.action, on, e.detail))] for e, on in cells)
    print_table(["Time", "Actor", "Action", "Subject", "Detail"], rows, empty="No events.")
