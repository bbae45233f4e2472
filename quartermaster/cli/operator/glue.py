"""Commands that import pools from a GLUE directory, publish them, and search one."""

import os
import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from quartermaster.cli.access import is_operator, one_of, open_site
from quartermaster.cli.login import Login
from quartermaster.cli.options import Data, Database, Json
from quartermaster.cli.output import print_json, print_table, visible
from quartermaster.cli.tenant.term_flags import check_starts, with_term_flags
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.limits import check_label
from quartermaster.model.units import format_amount

if TYPE_CHECKING:
    from quartermaster.model.agreements.agreement import Offer
    from quartermaster.model.agreements.negotiations import Proposal

_Directory = Annotated[Path, Argument(help="A file of GLUE 2.0 in LDIF or XML, or 1.3 in LDIF.")]
_FACTORY = "/services/AgreementFactory"


class GlueFormat(StrEnum):
    LDIF = "ldif"
    XML = "xml"


def import_(directory: _Directory) -> None:
    """Print a directory's pools as the tables of a site file."""
    from quartermaster.cli.operator.glue_files import (
        print_directory_note,
        read_directory,
    )
    from quartermaster.formats.glue.listings import uniquely_named_pools
    from quartermaster.formats.site_file.tables import site_tables

    listings = read_directory(directory)
    for listing in listings:
        if not listing.is_sized:
            print_directory_note(
                f"Left out {listing.id!r}: the directory does not say how large it is."
            )
    if not (pools := uniquely_named_pools([listing for listing in listings if listing.is_sized])):
        raise InvalidRequest(
            f"{directory} gives the size of no pool. Add TotalInstances or TotalSize."
        )
    # As bytes, because TOML is UTF-8 whatever the terminal is.
    typer.echo(site_tables(pools).encode(), nl=False)


def export(
    form: Annotated[GlueFormat, Option("--format", case_sensitive=False)] = GlueFormat.LDIF,
    address: Annotated[
        str | None, Option(metavar="URL", help="The server's, to publish. Else --url, or none.")
    ] = None,
    domain: Annotated[
        str | None, Option(metavar="NAME", help="The site's name. Else the host of its address.")
    ] = None,
    *,
    login: Login,
    data: Data = None,
    database: Database = None,
) -> None:
    """Print the site's pools as GLUE 2.0."""
    from lxml import etree

    from quartermaster.formats.glue.ldif import write_ldif
    from quartermaster.formats.glue.publishing import publish
    from quartermaster.formats.glue.xml import write_xml

    if domain is not None:
        check_label(domain, "--domain")
    if is_operator(data, database, login.url):
        from quartermaster.services.capacity.pools import list_pools

        with open_site(data, database) as site:
            pools = list_pools(site)
    else:
        with login.connect() as client:
            pools, address = client.pools(), address or one_of(url=login.url)[1]
    entities = publish(pools, address and _factory_url(address), domain and domain.strip())
    if form is GlueFormat.LDIF:
        typer.echo(write_ldif(entities), nl=False)
    else:
        root = write_xml(entities)
        text = etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)
        typer.echo(text, nl=False)


def _factory_url(address: str) -> str:
    base = address.strip().removesuffix("?wsdl").rstrip("/").removesuffix(_FACTORY)
    host = r"([\w.-]+|\[[0-9a-f:]+:[0-9a-f]*\])(:[0-9]+)?"
    if not re.fullmatch(rf"https?://{host}(/[\w.~%/-]*)?", base, re.ASCII | re.IGNORECASE):
        raise InvalidRequest(
            "That address cannot be published. Give --address like https://host:8443, "
            "with no user or password."
        )
    return base + _FACTORY


@with_term_flags
def find(
    directory: _Directory,
    offer: "Offer",
    query: Annotated[
        bool, Option("--query", help="Print the LDAP filter and the XPath too.")
    ] = False,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Find the pools in a directory that may match. With --url, ask that site about the rest."""
    from quartermaster.cli.operator.glue_files import read_directory
    from quartermaster.cli.tenant.picking import answer_json, print_answers
    from quartermaster.formats.glue.matching import may_match, untranslated
    from quartermaster.formats.glue.queries import query_for

    check_starts(offer)
    listings = read_directory(directory)
    findings: list[dict[str, Any]] = [
        {
            "part": part.name,
            "query": query_for(part),
            "matches": [listing for listing in listings if may_match(part, listing)],
            "untranslated": list(untranslated(part, offer)),
        }
        for part in offer.tree.every_part()
    ]
    if not as_json:
        for finding in findings:
            _print_finding(finding, query=query)
    # The offer's own parts come first. Those of its choices need not all match.
    pairs = zip(offer.parts, findings, strict=False)
    possible = all(found["matches"] or part.is_optional for part, found in pairs)
    answers = _quote(offer, login) if possible else None
    if as_json:
        print_json({"parts": findings, "quote": answers and list(map(answer_json, answers))})
    elif answers:
        typer.echo("The site's own answer:")
        print_answers(answers)
    elif possible:
        typer.echo("To ask a site about the rest, add its --url and your --user.")


def _quote(offer: "Offer", login: Login) -> "list[Proposal] | None":
    """Ask the site at --url for a quote, if there is one. A directory's addresses are untrusted."""
    from quartermaster.cli.tenant.picking import answers_in

    if login == Login() and not os.environ.get("QUARTERMASTER_URL"):
        return None
    with login.connect() as client:
        return answers_in(client.quote(offer))


def _print_finding(finding: dict[str, Any], *, query: bool) -> None:
    typer.echo(f'Part "{visible(finding["part"])}"')
    if query:
        typer.echo(f"LDAP:  {finding['query'].ldap}\nXPath: {finding['query'].xpath}\n")
    rows = (
        [
            each.pool.name,
            f"{format_amount(each.pool.capacity)} {each.pool.units}"
            if each.is_sized
            else "unknown",
            visible(" ".join(each.endpoints)),
        ]
        for each in finding["matches"]
    )
    print_table(["May match", "Capacity", "Endpoints"], rows, empty="No pool can match.")
    typer.echo("\nNot translated:")
    for line in finding["untranslated"]:
        typer.echo(f"  {visible(line)}")
    typer.echo()
