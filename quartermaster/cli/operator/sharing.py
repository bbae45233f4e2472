"""The commands for usage SLAs and quotas."""

import math
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from quartermaster.cli.access import open_site
from quartermaster.cli.options import Data, Database, Json, TimeZone, parse_span
from quartermaster.cli.output import print_json, print_note
from quartermaster.cli.usage_files import UsageReader
from quartermaster.formats.parsing.times import parse_length
from quartermaster.model.errors import InvalidRequest, unknown_pool
from quartermaster.model.time.text import describe_span

if TYPE_CHECKING:
    from quartermaster.model.pools import Pool
    from quartermaster.services.site import Site


def import_(
    file: Annotated[Path, Argument(help="Tuples, a maui.cfg or a WS-Agreement document.")],
    site: Annotated[
        str | None, Option(metavar="NAME", help="This site, if the file covers several.")
    ] = None,
    organisation: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A provider that is no site, if the file does not show it."),
    ] = None,
) -> None:
    """Print a file's usage SLAs as TOML for the site file."""
    from quartermaster.cli.views.sharing import sla_text
    from quartermaster.formats.sla_files.providers import at_site
    from quartermaster.formats.sla_files.reader import read_statements
    from quartermaster.formats.sla_files.slas import sla_of
    from quartermaster.model.site_rules import check_together

    statements = at_site(read_statements(file, print_note), site, organisation or (), print_note)
    rules = [(each, sla_of(each, each.subject, None)) for each in statements]
    check_together((statement.place, sla) for statement, sla in rules)
    echo("\n\n".join(sla_text(*rule) for rule in rules))


def report(
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="Else four weeks before the end.")
    ] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Else now.")] = None,
    time_zone: TimeZone = None,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Show what each rule entitles to, against what was reserved and used."""
    from quartermaster.cli.views.sharing import print_reports
    from quartermaster.services.capacity.pools import read_settings
    from quartermaster.services.usage.sla_reports import report_rules

    now = datetime.now(UTC)
    span = _span(start, end, time_zone, now)
    with open_site(data, database) as site:
        pools, sharing = _pools(site, now), read_settings(site).sharing
        reports = report_rules(site, pools, *span, now)
    named = {*(sla.pool for sla in sharing.slas), *(quota.pool for quota in sharing.quotas)}
    for name in sorted(named - {*pools}):
        print_note(f'No peer has published the pool "{name}" yet, so its rules are left out.')
    if as_json:
        print_json({"start": span[0], "end": span[1], "rules": reports})
    else:
        echo(f"Rules {describe_span(*span)}")
        print_reports(reports)


def infer(
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[USAGE]...", help="A column for each consumer. Else the site's records."),
    ] = None,
    capacity: Annotated[
        float | None, Option(help="With files: the size of the pool, in their units.")
    ] = None,
    pool: Annotated[
        str | None, Option(metavar="NAME", help="Without files: the pool, if there are several.")
    ] = None,
    epoch: Annotated[str, Option(metavar="LENGTH", help="The epoch interval.")] = "1h",
    burst: Annotated[str, Option(metavar="LENGTH", help="The burst interval.")] = "1m",
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="Without files. Else four weeks back.")
    ] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Likewise. Else now.")] = None,
    *,
    reader: UsageReader,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Tell from observed usage which shares each consumer seems to be held to."""
    from quartermaster.cli.views.sharing import print_inferences
    from quartermaster.policy.inference import infer_limits, uses_in
    from quartermaster.services.usage.sla_reports import reserved_uses

    intervals = _intervals(epoch, burst)
    if files:
        if capacity is None or any((pool, start, end, data, database)):
            raise InvalidRequest(
                "With usage files give --capacity, and none of --pool, --from, --to, --data and "
                "--database."
            )
        history = reader.read(files)
        uses, total = uses_in(history)
    elif capacity is not None:
        raise InvalidRequest("--capacity goes with usage files. Name them, or leave it out.")
    else:
        now = datetime.now(UTC)
        with open_site(data, database) as site:
            chosen = _choose_pool(_pools(site, now), pool)
            uses, total = reserved_uses(
                site, chosen, *_span(start, end, reader.time_zone, now), now
            )
        capacity = chosen.capacity
    if not 0 < capacity < math.inf:
        raise InvalidRequest("The capacity must be a number above 0.")
    inferences = infer_limits(uses, total, capacity, *intervals)
    if as_json:
        print_json({"capacity": capacity, "consumers": inferences})
    else:
        print_inferences(inferences)


def _span(
    start: str | None, end: str | None, zone: str | None, now: datetime
) -> tuple[datetime, datetime]:
    from quartermaster.model.delivery.usage import REVIEW_DAYS
    from quartermaster.model.time.instants import DAY, to_instant, to_time

    first, last = parse_span(start, end, zone)
    last = last or now.replace(microsecond=0)
    return first or to_time(max(to_instant(last) - REVIEW_DAYS * DAY, 0)), last


def _intervals(epoch: str, burst: str) -> tuple[timedelta, timedelta]:
    longer, shorter = parse_length(epoch, "--epoch"), parse_length(burst, "--burst")
    if not timedelta(seconds=1) <= shorter <= longer:
        raise InvalidRequest("--burst must be at least a second, and no longer than --epoch.")
    return longer, shorter


def _pools(site: "Site", now: datetime) -> dict[str, "Pool"]:
    """Return the site's pools and those that its peers last published. No peer is asked."""
    from quartermaster.server.brokering import open_service

    return {pool.name: pool for pool in open_service(site, now).known_pools()}


def _choose_pool(pools: dict[str, "Pool"], name: str | None) -> "Pool":
    if name is None and len(pools) != 1:
        raise InvalidRequest(f"Give --pool. The site has: {', '.join(pools) or 'none'}.")
    if (name := name or next(iter(pools))) not in pools:
        raise unknown_pool(name, pools)
    return pools[name]
