"""The `backup`, `restore` and `purge` commands."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quartermaster.cli.access import open_site
from quartermaster.cli.options import Data, Database, Json
from quartermaster.cli.output import print_json, print_result, print_table


def backup(
    file: Annotated[Path, Argument(help="The file to write.")],
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Save the whole site in one file, while it runs. Keep the site's key file too."""
    from quartermaster.services.accounts.signing_keys import key_file_path
    from quartermaster.services.admin.backups import back_up

    with open_site(data, database, migrate=False) as site:
        counts, key_file = back_up(site, file.expanduser(), replace=force), key_file_path(site)
    _report(f"Saved in {file}", file, counts, key_file, None, as_json)


def restore(
    file: Annotated[Path, Argument(help="A backup, or a stopped site's quartermaster.db.")],
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Fill an empty site, on either database, from a backup."""
    from quartermaster.services.accounts.signing_keys import key_file_path, key_file_problem
    from quartermaster.services.admin import backups

    counts = backups.restore(
        lambda: open_site(data, database, create=True), file.expanduser(), datetime.now(UTC)
    )
    with open_site(data, database) as site:
        key_file, problem = key_file_path(site), key_file_problem(site)
    _report(f"Restored from {file}", file, counts, key_file, problem, as_json)


def purge(
    dry_run: Annotated[bool, Option("--dry-run", help="Only count what would go.")] = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Delete what is past its retention now. A running server does this by itself."""
    from quartermaster.services.admin.retention import purge_rows

    with open_site(data, database) as site:
        counts = purge_rows(site, datetime.now(UTC), dry_run=dry_run)
    if as_json:
        print_json(counts)
    else:
        rows = ([kind.replace("_", " "), str(count)] for kind, count in counts.items())
        print_table(["Kind", "Would go" if dry_run else "Deleted"], rows)


def _report(
    what: str,
    file: Path,
    counts: Mapping[str, int],
    key_file: Path,
    problem: str | None,
    as_json: bool,
) -> None:
    some = f"agreements {counts['agreements']}, accounts {counts['accounts']}"
    if not counts["site_keys"]:
        keep = f"The site has no signing key yet. Once it has, keep its key file {key_file} too."
    elif os.path.exists(key_file):  # noqa: PTH110
        keep = f"Keep the key file {key_file} too, apart from backups: it opens the signing key."
    else:
        keep = "Keep the servers' key file too, apart from backups: it opens the signing key."
    text = f"{what}: {some}, rows in all {sum(counts.values())}.\n{problem or keep}"
    result = {"file": str(file), "rows": counts, "key_file": str(key_file), "key_problem": problem}
    print_result(result, text, as_json)
