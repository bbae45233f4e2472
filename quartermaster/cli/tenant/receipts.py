"""The `receipt` and `verify` commands: save signed agreements, and check them offline."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer
from typer import Argument, Option

from quartermaster.cli.access import find_agreement, is_operator, one_of, open_site
from quartermaster.cli.login import Login
from quartermaster.cli.options import Data, Database, Json, Reference, pem_option
from quartermaster.cli.output import print_fields, print_json, print_result, utc_text
from quartermaster.model.errors import InvalidRequest

if TYPE_CHECKING:
    from quartermaster.services.site import Site


def receipt(
    reference: Reference,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to save them in.")] = Path(),
    *,
    login: Login,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Save each version of an agreement as a document that the site has signed."""
    if is_operator(data, database, login.url):
        with open_site(data, database) as site:
            key, documents = _sign_versions(site, reference)
    else:
        with login.connect() as client:
            handle = client.agreement(reference)
            key, documents = handle.key, handle.receipts()
    # Named by content too, so that a later receipt never replaces an earlier one.
    files = {
        out / f"{quote(key, safe='')}-v{n}-{hashlib.sha256(each).hexdigest()[:8]}.xml": each
        for n, each in enumerate(documents, start=1)
    }
    try:
        out.mkdir(parents=True, exist_ok=True)
        for file, document in files.items():
            file.write_bytes(document)
    except OSError as cause:
        raise InvalidRequest(f"Cannot save in {out}: {cause.strerror}. Choose --out.") from None
    print_result({"key": key, "files": list(map(str, files))}, "\n".join(map(str, files)), as_json)


def _sign_versions(site: "Site", reference: str) -> tuple[str, list[bytes]]:
    from quartermaster.services.accounts.signing_keys import site_signer
    from quartermaster.services.agreements.queries import as_it_was
    from quartermaster.wire.security.receipts import sign_agreement

    now = datetime.now(UTC)
    agreement, signer = find_agreement(site, reference, now), site_signer(site, now)
    return agreement.key, [sign_agreement(each, signer, now) for each in as_it_was(site, agreement)]


def verify(
    file: Annotated[Path, Argument(help="A signed agreement or offer.")],
    trust: Annotated[
        Path | None, pem_option("The site's certificates. Or set QUARTERMASTER_TRUST.")
    ] = None,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Check a signed document offline, and show what it says."""
    from quartermaster.cli.views.agreement import print_signed
    from quartermaster.client.credentials import load_bytes, load_certificates, naming
    from quartermaster.wire.security.receipts import verify_receipt

    flag, value = one_of(trust=trust, data=data, database=database)
    if flag == "trust":
        trusted = load_certificates(value)
    else:
        from quartermaster.services.accounts.signing_keys import site_certificates

        with open_site(data, database) as site:
            trusted = site_certificates(site, datetime.now(UTC))
    document = load_bytes(file)
    with naming(file):
        signed = verify_receipt(document, trusted)
    if as_json:
        print_json(signed)
        return
    typer.echo("The signature is good.\n")
    print_fields(
        {
            "Signed at": utc_text(signed.signed_at),
            "Signed by": signed.signed_by,
            "Tenant": signed.tenant,
        }
    )
    print_signed(signed.subject)
