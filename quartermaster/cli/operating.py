"""The operator's commands for the server and its pools."""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.access import database_url, open_site, site_exists
from quartermaster.cli.options import Data, Database, Json, Port
from quartermaster.cli.output import print_json
from quartermaster.model.units import format_amount

if TYPE_CHECKING:
    from quartermaster.model.pools import Pool


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = 8080,
    workers: Annotated[int, Option(min=1, help="Server processes.")] = 1,
    public_url: Annotated[
        str | None, Option(metavar="URL", help="Where tenants reach it, if behind a proxy.")
    ] = None,
    data: Data = None,
    database: Database = None,
) -> None:
    """Serve the site over SOAP."""
    from quartermaster.server.running import serve as run_server

    url = database_url(data, database)
    run_server(url, host=host, port=port, workers=workers, public_url=public_url)


def apply(
    file: Annotated[Path, Argument(help="The site file, in TOML.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the change.")] = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Make the site's pools match a file, and show the change."""
    from quartermaster.agreements.catalogue import PoolChange, apply_pools
    from quartermaster.cli.site_file import read_pools

    pools = read_pools(file)
    if dry_run and not site_exists(data, database):
        changes = [PoolChange(None, pool) for pool in pools]
    else:
        with open_site(data, database, create=True) as site:
            changes = apply_pools(site, pools, datetime.now(UTC), dry_run=dry_run)
    if as_json:
        print_json({"applied": not dry_run, "changes": changes})
        return
    for change in changes:
        typer.echo(_describe(change.before, change.after))
    outcome = "Dry run: nothing was changed." if dry_run else "Applied."
    typer.echo(outcome if changes else "Nothing to change.")


def _describe(before: "Pool | None", after: "Pool | None") -> str:
    old, new = _settings(before), _settings(after)
    if before and after:
        moves = (f"{key} {old[key]} -> {new[key]}" for key in new if old[key] != new[key])
        return f"~ pool {after.name}: {', '.join(moves)}"
    sign, settings = ("+", new) if after else ("-", old)
    name = settings.pop("name").strip("'")
    listed = (f"{key} {value}" for key, value in settings.items() if value != "''")
    return f"{sign} pool {name}: {', '.join(listed)}"


def _settings(pool: "Pool | None") -> dict[str, str]:
    values = asdict(pool) if pool else {}
    return {key: repr(v) if isinstance(v, str) else format_amount(v) for key, v in values.items()}
