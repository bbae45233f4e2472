"""The operator's commands for the key with which the site signs."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from quartermaster.cli.access import open_site, read_passphrase
from quartermaster.cli.options import Data, Database, Json, pem_option
from quartermaster.cli.output import print_json, print_result, print_table, utc_text, visible
from quartermaster.model.errors import InvalidRequest


def show(
    pem: Annotated[bool, Option("--pem", help="Print the file that tenants trust.")] = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """List every certificate that the site has signed with, newest first."""
    from quartermaster.cli.views.site import certificate_view
    from quartermaster.model.certificates import as_pem
    from quartermaster.services.accounts.signing_keys import key_file_problem, site_certificates

    with open_site(data, database) as site:
        certificates = site_certificates(site, datetime.now(UTC))
        if problem := key_file_problem(site):
            typer.echo(problem, err=True)
    if as_json:
        print_json([vars(certificate_view(each)) | {"pem": as_pem(each)} for each in certificates])
    elif pem:
        typer.echo("".join(map(as_pem, certificates)), nl=False)
    else:
        rows = (
            [v.fingerprint, visible(v.subject), utc_text(v.expires), "retired" if n else "signs"]
            for n, v in enumerate(map(certificate_view, certificates))
        )
        print_table(["Fingerprint", "Subject", "Expires", "Use"], rows)


def rotate(
    certificate: Annotated[
        Path | None, pem_option("Your own; else a self-signed one is made.")
    ] = None,
    key: Annotated[Path | None, pem_option("Its private key, if in another file.")] = None,
    force: Annotated[bool, Option("--force", help="Go on although the key file is lost.")] = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Sign with another key from now on. What the old ones signed can still be checked."""
    from quartermaster.cli.views.site import certificate_view
    from quartermaster.client.credentials import load_signer
    from quartermaster.services.accounts.signing_keys import key_file_path, rotate_key

    if key and not certificate:
        raise InvalidRequest("--key needs its --certificate. Give both, or neither for a new key.")
    signer = load_signer(certificate, key, read_passphrase()) if certificate else None
    with open_site(data, database) as site:
        view = certificate_view(rotate_key(site, datetime.now(UTC), signer, force=force))
        key_file = key_file_path(site)
    print_result(
        view,
        f"The site now signs with {view.fingerprint}.\n"
        "Tenants that sign must trust it: give them the output of `key show --pem`.\n"
        f"The key is encrypted under {key_file}, which every server needs.",
        as_json,
    )
