"""The `demo` command: a scratch site, a few bookings over SOAP, and what to try next."""

import shlex
import signal
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from quartermaster.cli.options import Port
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import Unavailable

if TYPE_CHECKING:
    from quartermaster.cli.scratch import ScratchSite
    from quartermaster.client import Client


def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit after the bookings.")] = False,
    port: Port = 0,
) -> None:
    """Start an example site, book against it, and keep serving."""
    from quartermaster.cli.scratch import scratch_site
    from quartermaster.client import Client, Pool

    pools = [Pool("compute", 10, "nodes", correlation=0), Pool("storage", 2048, "GiB")]
    # However it is stopped, the server and the folder go with it.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), scratch_site(pools, port=port) as site:
        typer.echo(f"A scratch site listens on {site.url}")
        typer.echo(f"Its WSDL is {site.url}/services/AgreementFactory?wsdl\n")
        with Client(site.url, site.user, site.password) as client:
            _book(client)
        if once:
            typer.echo("\nRun it without --once to keep serving and make bookings of your own.")
            return
        _explain(site)
        raise Unavailable(f"The server stopped with status {site.server.wait()}.")


def _book(client: "Client") -> None:
    pool = client.pools()[0]
    typer.echo(
        f'Pool "{pool.name}" has {pool.capacity:g} {pool.units}, and promises to meet demand with '
        f"probability {pool.assurance}.\n"
        "Three services each need 2 nodes tomorrow, but 8 nodes for 5% of the time.\n"
        "Booked by their peaks, only one would fit. Offered as probabilities, over SOAP:\n"
    )
    start = datetime.now(UTC).replace(hour=9, minute=0, second=0, microsecond=0) + timedelta(days=1)
    for service in ("shop", "search", "reports"):
        try:
            client.reserve(
                pool.name, {2: 0.95, 8: 0.05}, start=start, duration="PT8H", agreement_id=service
            )
        except NoCapacity as refusal:
            typer.echo(f"  {service:<8} refused. {refusal}")
        else:
            typer.echo(f"  {service:<8} admitted")


def _explain(site: "ScratchSite") -> None:
    # The other terminal may not have the command on its PATH.
    command = shlex.join([sys.executable, "-m", "quartermaster"])
    typer.echo(
        f"""
Open the console at {site.url}/
and sign in as {site.user} with the password {site.password}

Or go on in another terminal:

  export QUARTERMASTER_URL={site.url} QUARTERMASTER_USER={site.user}
  export QUARTERMASTER_PASSWORD={site.password}
  alias quartermaster={shlex.quote(command)}
  quartermaster list
  quartermaster show shop
  quartermaster reserve --pool storage --quantity '1 TB' --duration 28d \\
      --during 'weekdays 9-17' --time-zone Europe/Berlin

Serving until Ctrl-C, which also deletes the site in {site.data}."""
    )
