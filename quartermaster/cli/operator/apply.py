"""The `apply` command, which makes a site match its site file."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from quartermaster.cli.access import open_site, site_exists
from quartermaster.cli.operator.maintenance import Displace, DryRun, describe_effects
from quartermaster.cli.options import Data, Database, Json
from quartermaster.cli.output import print_json, print_note, visible
from quartermaster.model.errors import did_you_mean

if TYPE_CHECKING:
    from quartermaster.model.pools import Pool
    from quartermaster.model.settings import Settings


def apply(
    file: Annotated[Path, Argument(help="The site file, in TOML.")],
    dry_run: DryRun = False,
    displace: Displace = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Make the site's pools and settings match a file, and show the change."""
    from quartermaster.cli.views.site import describe_pool, describe_settings
    from quartermaster.formats.site_file.site import read_site
    from quartermaster.model.settings import Settings
    from quartermaster.services.accounts.management import list_accounts
    from quartermaster.services.capacity.pools import PoolChange, apply_pools, read_settings

    pools, settings = read_site(file, print_note)
    _check_back_ends_and_peers(pools, settings)
    if dry_run and not site_exists(data, database):
        changes = [PoolChange(None, pool) for pool in pools]
        before, tenants = Settings(), []
    else:
        with open_site(data, database, create=True) as site:
            before = read_settings(site)
            tenants = [account.name for account in list_accounts(site)]
            changes = apply_pools(
                site,
                pools,
                datetime.now(UTC),
                settings=settings,
                displace=displace,
                dry_run=dry_run,
            )
    # Only a note, because a new site's file is applied before its tenants are added.
    for name in sorted(settings.named_tenants - {*tenants}):
        print_note(f'there is no tenant "{name}" yet.{did_you_mean(name, tenants)}')
    if as_json:
        moved = None if before == settings else {"before": before, "after": settings}
        print_json({"applied": not dry_run, "changes": changes, "settings": moved})
        return
    lines = [describe_pool(c.before, c.after) for c in changes if c.before != c.after]
    lines += describe_settings(before, settings)
    lines += describe_effects([effect for change in changes for effect in change.effects])
    outcome = "Dry run: nothing was changed." if dry_run else "Applied."
    typer.echo("\n".join([*lines, outcome if lines else "Nothing to change."]))


def _check_back_ends_and_peers(pools: "list[Pool]", settings: "Settings") -> None:
    """Refuse a back end that cannot enforce its pool, an unusable peer, or an unreadable secret."""
    from quartermaster.enforcement.checks import check_pools
    from quartermaster.model.site_rules import errors_at

    enforced = [(pool, setup) for pool in pools if (setup := settings.enforcement.get(pool.name))]
    for warning in check_pools(enforced):
        print_note(visible(warning))
    if settings.oidc:
        from quartermaster.console.oidc_provider import read_client_secret

        with errors_at("oidc.client_secret_file"):
            read_client_secret(settings.oidc)
    for name, peer in settings.brokering.peers.items():
        from quartermaster.broker.peers.client import check_peer

        with errors_at(f"peers.{name}"):
            check_peer(peer)
