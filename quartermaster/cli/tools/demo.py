"""The `demo` command: a scratch site, bookings over SOAP, a burst, and the report."""

import shlex
import signal
import sys
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

import typer

from quartermaster.cli.options import Port
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import Unavailable

if TYPE_CHECKING:
    from quartermaster.cli.scratch import ScratchSite
    from quartermaster.client import AgreementHandle, Client

_FLOOR, _PEAK = 2, 8
# Long enough for the site to see the burst in use.
_BURST_SECONDS = 1.5
_TIMEOUT_SECONDS = 60


def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit after the report.")] = False,
    port: Port = 0,
) -> None:
    """Start an example site, book, burst and report, and keep serving."""
    from quartermaster.cli.scratch import scratch_site
    from quartermaster.cli.tools.demo_back_end import demo_back_end
    from quartermaster.client import Client, Pool
    from quartermaster.model.billing.prices import Tariff
    from quartermaster.model.settings import Settings

    pools = [Pool("compute", 10, "nodes", correlation=0), Pool("storage", 2048, "GiB")]
    tariff = Tariff(currency="EUR", rates={"compute": Decimal("0.12")})
    demand: dict[str, float] = {}
    # However it is stopped, the server and the folder go with it.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        demo_back_end(demand) as webhook,
        scratch_site(
            pools, port=port, settings=Settings(tariff=tariff, enforcement={"compute": webhook})
        ) as site,
    ):
        typer.echo(f"A scratch site listens on {site.url}")
        typer.echo(f"Its WSDL is {site.url}/services/AgreementFactory?wsdl")
        with Client(site.url, site.user, site.password, project=site.user) as client:
            _report(site, *_burst(_book(client), demand))
        if once:
            typer.echo("\nRun it without --once to keep serving and make bookings of your own.")
            return
        _explain(site)
        raise Unavailable(f"The server stopped with status {site.server.wait()}.")


def _book(client: "Client") -> list["AgreementHandle"]:
    pool, booked = client.pools()[0], []
    _heading("Book")
    typer.echo(
        f'Pool "{pool.name}" has {pool.capacity:g} {pool.units}, and promises to meet demand with '
        f"probability {pool.assurance}.\n"
        f"Three services each need {_FLOOR} nodes for 8 hours, but {_PEAK} for 5% of the time.\n"
        "Booked by their peaks, only one would fit. Offered as probabilities, over SOAP:\n"
    )
    quantity = {_FLOOR: 0.95, _PEAK: 0.05}
    for service in ("shop", "search", "reports"):
        try:
            booked.append(
                client.reserve(pool.name, quantity, duration="PT8H", agreement_id=service)
            )
        except NoCapacity as refusal:
            typer.echo(f"  {service:<8} refused. {refusal}")
        else:
            typer.echo(f"  {service:<8} admitted")
    return booked


def _burst(booked: list["AgreementHandle"], demand: dict[str, float]) -> tuple[datetime, datetime]:
    """Raise the first one's demand to its peak and back, and return when that began and ended."""
    from quartermaster.cli.views.delivery import print_deliveries

    shop = booked[0]
    _heading("Burst")
    demand.update((each.key, _FLOOR) for each in booked)
    for each in booked:
        _wait_for(each, _FLOOR)
    began, demand[shop.key] = datetime.now(UTC), _PEAK
    typer.echo(
        f"The pool's back end, here a webhook, reports that shop now wants {_PEAK} nodes.\n"
        "Nobody asks the site for them."
    )
    _wait_for(shop, _PEAK)
    typer.echo(f"They are there after {(datetime.now(UTC) - began).total_seconds():.1f} s:\n")
    print_deliveries(shop.deliveries())
    time.sleep(_BURST_SECONDS)
    ended, demand[shop.key] = datetime.now(UTC), _FLOOR
    _wait_for(shop, _FLOOR)
    typer.echo(f"\nIts demand falls, and it is back at {_FLOOR} nodes.")
    return began, ended


def _wait_for(agreement: "AgreementHandle", amount: float) -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while agreement.deliveries()[0].delivered != amount:
        if time.monotonic() > deadline:
            raise Unavailable(f"The site did not deliver {amount} nodes in {_TIMEOUT_SECONDS} s.")
        time.sleep(0.1)


def _report(site: "ScratchSite", start: datetime, end: datetime) -> None:
    from quartermaster.cli.access import open_site
    from quartermaster.cli.views.report import print_report
    from quartermaster.services.delivery.report import delivery_report

    _heading("Report")
    typer.echo("What `quartermaster report` tells the operator of these seconds:\n")
    with open_site(site.data, None) as opened:
        report = delivery_report(opened, start, end, None, datetime.now(UTC))
    print_report(replace(report, pools=tuple(pool for pool in report.pools if pool.parts)))


def _heading(text: str) -> None:
    typer.secho(f"\n== {text} ==", bold=True)


def _explain(site: "ScratchSite") -> None:
    # The other terminal may not have the command on its PATH.
    command = shlex.join([sys.executable, "-m", "quartermaster"])
    now, around = datetime.now(UTC), timedelta(minutes=5)
    span = f"from={now - around:%FT%TZ}&to={now + around:%FT%TZ}"
    typer.echo(
        f"""
Open the console at {site.url}/
and sign in as {site.user} with the password {site.password}
Measured demand is under the plan at {site.url}/console/pools/compute?{span}

Or go on in another terminal:

  export QUARTERMASTER_URL={site.url} QUARTERMASTER_USER={site.user}
  export QUARTERMASTER_PASSWORD={site.password}
  alias quartermaster={shlex.quote(command)}
  quartermaster list
  quartermaster acquire shop 6
  quartermaster show shop
  quartermaster report
  quartermaster reserve --pool storage --quantity '1 TB' --duration 28d \\
      --during 'weekdays 9-17' --time-zone Europe/Berlin

Serving until Ctrl-C, which also deletes the site in {site.data}."""
    )
