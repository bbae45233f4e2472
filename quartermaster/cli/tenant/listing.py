"""The `pools`, `list` and `show` commands. A tenant sees its own agreements, the operator all."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated

from typer import Option, echo

from quartermaster.cli.access import find_agreement, is_operator, open_site
from quartermaster.cli.login import Login
from quartermaster.cli.options import Data, Database, Json, Reference
from quartermaster.cli.output import print_json, print_table, utc_text
from quartermaster.cli.tenant.history import find_ended, print_history
from quartermaster.formats.parsing.times import parse_moment
from quartermaster.model.errors import InvalidRequest, ResourceUnknown
from quartermaster.model.units import format_amount, format_with_units


def pools(
    *, login: Login, data: Data = None, database: Database = None, as_json: Json = False
) -> None:
    """List the pools that the site offers."""
    from quartermaster.cli.views.site import auction_text, pool_details

    notes: list[tuple[str, str | None]] = []
    if is_operator(data, database, login.url):
        from quartermaster.services.billing.bids import auction_states
        from quartermaster.services.capacity.calibration_status import calibration_status
        from quartermaster.services.capacity.pools import list_pools
        from quartermaster.services.capacity.reduced_capacity import present_state

        now = datetime.now(UTC)
        with open_site(data, database) as site:
            found, states = list_pools(site), auction_states(site, now)
            statuses = {pool.name: calibration_status(site, pool, now) for pool in found}
            if not as_json:
                notes = [(pool.name, present_state(site, pool, now).warning) for pool in found]
    else:
        with login.connect() as client:
            found, states, statuses = client.pools(), client.auctions(), {}
    auctions = {auction.pool: auction for auction in states}
    if as_json:
        print_json(
            [
                asdict(pool)
                | {"correlation": pool.declared_correlation, "auction": auctions.get(pool.name)}
                | ({"calibration": statuses[pool.name]} if statuses else {})
                for pool in found
            ]
        )
        return
    rows = (
        [
            pool.name,
            format_with_units(pool.capacity, pool.units),
            format_amount(pool.assurance),
            "calibrates" if pool.calibrates else format_amount(pool.declared_correlation),
            pool.description,
            pool_details(pool),
            *([auction_text(auctions.get(pool.name))] if auctions else []),
        ]
        for pool in found
    )
    headings = ["Pool", "Capacity", "Assurance", "Correlation", "Description", "Details"]
    print_table(
        [*headings, "Auction"] if auctions else headings, rows, empty="The site has no pools."
    )
    for name, note in notes:
        if note:
            echo(f"\n{name}: {note}")
    for name, status in statuses.items():
        if status and status.as_of:
            echo(f"\n{name}: {status.rests_on} {status.warning or ''}".rstrip())


def list_(
    pending: Annotated[bool, Option("--pending", help="Only those that await approval.")] = False,
    ended: Annotated[bool, Option("--ended", help="Those that ended, the latest first.")] = False,
    limit: Annotated[int | None, Option(help="With --ended: so many, not 50.")] = None,
    before: Annotated[
        str | None, Option(metavar="AGREEMENT", help="With --ended: those that ended before it.")
    ] = None,
    *,
    login: Login,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """List your agreements or, as the operator, all that there have been."""
    from quartermaster.cli.views.delivery import state_text
    from quartermaster.model.agreements.agreement import State

    if ended and pending:
        raise InvalidRequest("Give only one of --pending or --ended.")
    if ended:
        _list_ended(limit, before, login, data, database, as_json)
        return
    if limit is not None or before is not None:
        raise InvalidRequest("--limit and --before are for ended agreements. Add --ended.")
    if operator := is_operator(data, database, login.url):
        from quartermaster.services.agreements.queries import history

        with open_site(data, database) as site:
            found = history(site, datetime.now(UTC))
    else:
        with login.connect() as client:
            found = client.agreements()
    if pending:
        found = [each for each in found if each.state is State.PENDING and not each.place]
    if as_json:
        print_json(found)
        return
    rows = (
        [
            *([summary.tenant] if operator else []),
            summary.agreement_id,
            summary.name or "",
            state_text(summary.state, degraded=summary.degraded, place=summary.place),
            ", ".join(summary.pools),
            *map(utc_text, (summary.start, summary.end, summary.termination_time)),
        ]
        for summary in found
    )
    headings = ["Agreement", "Name", "State", "Pools", "Start", "End", "Terminates"]
    print_table(["Tenant", *headings] if operator else headings, rows, empty="No agreements.")


def _list_ended(
    limit: int | None,
    before: str | None,
    login: Login,
    data: Data,
    database: Database,
    as_json: bool,
) -> None:
    from quartermaster.model.accounts import Account, Role
    from quartermaster.model.agreements.history import PAGE_SIZE

    limit = PAGE_SIZE if limit is None else limit
    if operator := is_operator(data, database, login.url):
        from quartermaster.services.agreements.history import list_ended

        with open_site(data, database) as site:
            caller = Account("operator", role=Role.OPERATOR)
            page = list_ended(site, caller, limit, before, datetime.now(UTC))
    else:
        with login.connect() as client:
            page = client.history(limit=limit, before=before)
    if as_json:
        print_json(page)
    else:
        print_history(page, limit, with_tenants=operator)


def show(
    reference: Reference,
    count: Annotated[int, Option(min=1, max=10_000, help="Occurrences for each part.")] = 10,
    after: Annotated[
        str | None, Option(metavar="TIME", help="List occurrences from then, not from now.")
    ] = None,
    *,
    login: Login,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Show an agreement's terms, its next occurrences in UTC, and what was delivered."""
    from quartermaster.cli.views.agreement import print_agreement

    since = None if after is None else parse_moment(after, "--after")
    if is_operator(data, database, login.url):
        from quartermaster.services.agreements.history import ending_of
        from quartermaster.services.agreements.queries import read_versions
        from quartermaster.services.billing.bids import share_of
        from quartermaster.services.delivery.guarantees import verdicts
        from quartermaster.services.delivery.status import deliveries
        from quartermaster.wire.terms.guarantees import verdicts_for_terms

        now = datetime.now(UTC)
        with open_site(data, database) as site:
            agreement, address = find_agreement(site, reference, now), None
            versions = read_versions(site, agreement)
            delivered = deliveries(site, agreement, now)
            judged = verdicts_for_terms(agreement.foreign, verdicts(site, agreement, now))
            share, ending = share_of(site, agreement, now), ending_of(site, agreement.key, now)
    else:
        with login.connect() as client:
            try:
                handle = client.agreement(reference)
                agreement, address, versions = handle.read(), handle.address, handle.versions()
                delivered, judged = handle.deliveries(), handle.verdicts()
                share = handle.share() if agreement.bid else None
                past = None if agreement.state.holds_capacity else find_ended(client, handle.key)
            except ResourceUnknown:
                if (past := find_ended(client, reference)) is None:
                    raise
                agreement, address, versions = past.agreement, None, past.versions
                delivered, judged, share = past.deliveries, past.verdicts, None
            ending = past.ending if past else None
    print_agreement(
        agreement,
        address,
        versions,
        count=count,
        after=since,
        as_json=as_json,
        deliveries=delivered,
        verdicts=judged,
        share=share,
        ending=ending,
    )
