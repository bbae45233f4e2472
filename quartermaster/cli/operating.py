"""The operator's commands for the server and its pools."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.access import database_url, open_site, site_exists
from quartermaster.cli.options import Data, Database, Json, Port
from quartermaster.cli.output import print_json
from quartermaster.model.errors import InvalidSite, did_you_mean


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = 8080,
    workers: Annotated[int, Option(min=1, help="Server processes.")] = 1,
    public_url: Annotated[
        str | None, Option(metavar="URL", help="Where tenants reach it, if behind a proxy.")
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        Option(
            metavar="ADDRESS", help="Believe its X-Forwarded headers. Or a network. Repeatable."
        ),
    ] = None,
    tls_certificate: Annotated[
        Path | None, Option(metavar="PEM", help="Serve HTTPS with this.", rich_help_panel="TLS")
    ] = None,
    tls_key: Annotated[
        Path | None,
        Option(metavar="PEM", help="Its private key, if in another file.", rich_help_panel="TLS"),
    ] = None,
    client_ca: Annotated[
        Path | None,
        Option(metavar="PEM", help="The CA of tenants' TLS certificates.", rich_help_panel="TLS"),
    ] = None,
    data: Data = None,
    database: Database = None,
) -> None:
    """Serve the site over SOAP."""
    from quartermaster.server.running import serve as run_server
    from quartermaster.server.tls import Tls

    if not tls_certificate and (tls_key or client_ca):
        raise InvalidSite("--tls-key and --client-ca need --tls-certificate. Give it too.")
    tls = Tls(tls_certificate, tls_key or tls_certificate, client_ca) if tls_certificate else None
    url = database_url(data, database)
    run_server(
        url,
        host=host,
        port=port,
        workers=workers,
        public_url=public_url,
        tls=tls,
        trusted_proxies=trusted_proxy or (),
    )


def apply(
    file: Annotated[Path, Argument(help="The site file, in TOML.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the change.")] = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Make the site's pools and settings match a file, and show the change."""
    from quartermaster.agreements import catalogue
    from quartermaster.agreements.accounts import list_accounts
    from quartermaster.cli.site_file import read_site
    from quartermaster.cli.site_view import describe_pool, describe_settings
    from quartermaster.model.settings import Settings

    pools, settings = read_site(file)
    if dry_run and not site_exists(data, database):
        changes = [catalogue.PoolChange(None, pool) for pool in pools]
        before, tenants = Settings(), []
    else:
        with open_site(data, database, create=True) as site:
            before = catalogue.read_settings(site)
            tenants = [account.name for account in list_accounts(site)]
            # Pools first: only they can still be refused.
            changes = catalogue.apply_pools(site, pools, datetime.now(UTC), dry_run=dry_run)
            if not dry_run:
                catalogue.apply_settings(site, settings)
    # No error, because a new site's file is applied before its tenants are added.
    for name in sorted({*settings.allowances, *settings.priorities} - {*tenants}):
        typer.echo(f'Note: there is no tenant "{name}" yet.{did_you_mean(name, tenants)}', err=True)
    if as_json:
        moved = None if before == settings else {"before": before, "after": settings}
        print_json({"applied": not dry_run, "changes": changes, "settings": moved})
        return
    lines = [describe_pool(change.before, change.after) for change in changes]
    lines += describe_settings(before, settings)
    outcome = "Dry run: nothing was changed." if dry_run else "Applied."
    typer.echo("\n".join([*lines, outcome if lines else "Nothing to change."]))
