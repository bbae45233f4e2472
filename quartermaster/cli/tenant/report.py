"""The `report` command. A tenant sees its own part, the operator all."""

from datetime import UTC, datetime

from quartermaster.cli.access import is_operator, open_site
from quartermaster.cli.login import Login
from quartermaster.cli.options import Data, Database, From, Json, Month, To, Zone, parse_span
from quartermaster.cli.output import print_json


def report(
    month: Month = None,
    start: From = None,
    end: To = None,
    time_zone: Zone = "UTC",
    *,
    login: Login,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Say whether the promise was kept, who went short, and what overbooking earned.

    With no span, it covers this month so far, in UTC.
    """
    from quartermaster.cli.views.report import print_report

    first, last = parse_span(start, end, time_zone, month)
    if is_operator(data, database, login.url):
        from quartermaster.services.delivery.report import delivery_report

        with open_site(data, database) as site:
            found = delivery_report(site, first, last, None, datetime.now(UTC))
    else:
        with login.connect() as client:
            found = client.report(first, last)
    (print_json if as_json else print_report)(found)
