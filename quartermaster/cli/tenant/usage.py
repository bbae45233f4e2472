"""The `usage` commands, which report usage and compare it with the agreements."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, echo

from quartermaster.cli.access import find_agreement, is_operator, open_site
from quartermaster.cli.login import Login
from quartermaster.cli.options import Data, Database, Json, Reference
from quartermaster.cli.output import print_result
from quartermaster.cli.usage_files import UsageReader
from quartermaster.model.errors import InvalidRequest

if TYPE_CHECKING:
    from quartermaster.forecast.history import History
    from quartermaster.model.delivery.usage import Sample

Days = Annotated[int | None, Option(help="How far back to look; else four weeks.")]


def report(
    names: Annotated[
        list[str],
        Argument(
            metavar="[AGREEMENT] USAGE...",
            help="The agreement, unless --pool is given. Then CSV, Bitbrains files, sacct output, "
            "SWF or Prometheus JSON, or a folder of them.",
        ),
    ],
    pool: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="As the operator, report a whole pool. Each column is a tenant or an agreement.",
        ),
    ] = None,
    part: Annotated[
        str | None, Option(metavar="NAME", help="Report the total of all columns for this part.")
    ] = None,
    units: Annotated[
        str | None, Option(help="Of the amounts. Else the file's, or the pool's.")
    ] = None,
    *,
    reader: UsageReader,
    login: Login,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Tell the site what an agreement used, with a column for each part, or what a pool did."""
    if pool is not None:
        if part is not None:
            raise InvalidRequest("--part is for one agreement. Leave out --part or --pool.")
        from quartermaster.cli.views.usage import print_pool_report
        from quartermaster.services.capacity.calibration import calibrate_pool
        from quartermaster.services.usage.operator_reports import report_pool_usage

        with open_site(data, database) as site:
            history = reader.read([Path(name) for name in names], added_up=False)
            outcome = report_pool_usage(site, pool, history, units, datetime.now(UTC))
            calibrate_pool(site, pool, datetime.now(UTC))
        print_pool_report(outcome, as_json=as_json)
        return
    reference, *files = names
    if not files:
        raise BadParameter("Name an agreement and its usage files, or give --pool.")
    operator = is_operator(data, database, login.url)
    history = reader.read([Path(name) for name in files], added_up=part is not None)
    samples, units = _samples(history, part), units or history.units
    if operator:
        from quartermaster.services.usage.operator_reports import report_agreement_usage

        with open_site(data, database) as site:
            now = datetime.now(UTC)
            report_agreement_usage(site, find_agreement(site, reference, now), samples, units, now)
    else:
        with login.connect() as client:
            client.agreement(reference).report_usage(samples, units=units)
    print_result({"samples": len(samples)}, f"Samples reported: {len(samples)}.", as_json)


def show(
    reference: Annotated[
        str | None, Argument(metavar="[AGREEMENT]", help="Without it, all that you can see.")
    ] = None,
    days: Days = None,
    *,
    login: Login,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Show who uses more than they declared and, to the operator, which pools are at risk."""
    from quartermaster.cli.views.usage import print_reviews, print_site_review

    days = _days_or_default(days)
    if not is_operator(data, database, login.url):
        with login.connect() as client:
            names = [reference] if reference else [each.key for each in client.agreements()]
            reviewed = [(h.read(), h.review_usage(days)) for h in map(client.agreement, names)]
        print_reviews(reviewed, as_json=as_json)
        return
    from quartermaster.services.usage.review import review_agreement, review_site

    now = datetime.now(UTC)
    with open_site(data, database) as site:
        if reference:
            agreement = find_agreement(site, reference, now)
            reviews = review_agreement(site, agreement, days, now)
            print_reviews([(agreement, reviews)], as_json=as_json)
        else:
            print_site_review(*review_site(site, days, now), as_json=as_json)


def correct(
    reference: Reference,
    apply: Annotated[bool, Option("--apply", help="Change the agreement to them.")] = False,
    days: Days = None,
    *,
    login: Login,
) -> None:
    """Print a reservation file with profiles that fit the reported usage."""
    from quartermaster.cli.views.agreement import print_agreement
    from quartermaster.formats.reservation_file.writer import part_text
    from quartermaster.model.delivery.usage import with_corrections

    days = _days_or_default(days)
    with login.connect() as client:
        handle = client.agreement(reference)
        agreement, reviews = handle.read(), handle.review_usage(days)
        parts = with_corrections(agreement.parts, reviews)
        for review in (review for review in reviews if review.reason):
            echo(f'Part "{review.part}" is over, but has no correction. {review.reason}', err=True)
        if parts == agreement.parts:
            echo("Nothing to correct.", err=True)
        elif apply:
            agreement = handle.correct_profiles(days)
            print_agreement(agreement, handle.address, handle.versions(), count=3, as_json=False)
        else:
            echo("\n".join(map(part_text, parts)).encode(), nl=False)


def shares(
    pool: Annotated[str, Argument(help="Its name.")],
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """As the operator, show how a pool is rationed at its latest samples."""
    from quartermaster.cli.views.usage import print_shares
    from quartermaster.services.usage.rationing import pool_shares

    with open_site(data, database) as site:
        print_shares(*pool_shares(site, pool, datetime.now(UTC)), as_json=as_json)


def _days_or_default(days: int | None) -> int:
    from quartermaster.model.delivery.usage import REVIEW_DAYS

    return REVIEW_DAYS if days is None else days


def _samples(history: "History", part: str | None) -> list["Sample"]:
    import numpy as np

    from quartermaster.model.delivery.usage import Sample
    from quartermaster.model.time.instants import to_time

    names, usage = history.names, history.usage
    if part is not None:
        totals = np.where(np.isnan(usage).all(axis=1), np.nan, history.totals())
        names, usage = (part,), totals[:, None]
    sampled = np.argwhere(~np.isnan(usage))
    times = [to_time(instant) for instant in history.instants.tolist()]
    return [Sample(names[j], times[i], float(usage[i, j])) for i, j in sampled]
