"""The `ticket` commands: get one, read it offline, and redeem it."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.login import Login
from quartermaster.cli.options import Json, Negotiate, Preemptible, pem_option
from quartermaster.cli.output import print_fields, print_json, visible
from quartermaster.cli.tenant.term_flags import check_starts, with_term_flags
from quartermaster.model.errors import InvalidRequest

if TYPE_CHECKING:
    from quartermaster.model.agreements.agreement import Offer
    from quartermaster.model.agreements.negotiations import Proposal, Reply, Ticket

_File = Annotated[Path, Argument(help="A ticket.")]


@with_term_flags
def get(
    offer: "Offer",
    out: Annotated[Path, Option(metavar="FILE", help="A new file for it.")] = Path("ticket.xml"),
    negotiate: Negotiate = False,
    pick: Annotated[
        str | None,
        Option(metavar="WHICH", help="Negotiate unattended: a row, best, earliest or largest."),
    ] = None,
    holder: Annotated[
        str | None, Option(metavar="USER", help="As or through a broker: who may redeem it.")
    ] = None,
    bearer: Annotated[
        bool, Option("--bearer", help="As a broker: any account of the site may redeem it.")
    ] = False,
    preemptible: Preemptible = False,
    name: Annotated[str | None, Option(help="A name for the agreement.")] = None,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Hold capacity for a while, and save the site's signed offer of it."""
    from quartermaster.cli.tenant.picking import picker
    from quartermaster.client.strategies import refusal_in
    from quartermaster.model.agreements.negotiations import BEARER, Proposal
    from quartermaster.wire.negotiation.tickets import read_ticket

    if bearer and holder is not None:
        raise InvalidRequest("Give only one of --holder or --bearer.")
    check_starts(offer)
    choose = picker(pick, as_json=as_json) if negotiate or pick is not None else _as_asked
    offer = replace(offer, preemptible=preemptible or offer.preemptible)
    with login.connect() as client, _new_file(out) as save, client.negotiate() as negotiation:
        reply = negotiation.offer(offer, name=name)
        if not isinstance(answer := choose(reply), Proposal):
            raise refusal_in(reply)
        save(document := negotiation.ticket(answer, holder=BEARER if bearer else holder))
    ticket = read_ticket(document)
    if as_json:
        print_json(vars(ticket) | {"file": str(out)})
        return
    _print_ticket(ticket)
    command = shlex.join(["quartermaster", "ticket", "redeem", str(out), "--url", ticket.factory])
    typer.echo(f"\nSaved. To book it: {visible(command)}")


def _as_asked(reply: "Reply") -> "Proposal":
    from quartermaster.client.strategies import refusal_in
    from quartermaster.model.agreements.negotiations import on_offer

    for answer in (answers := on_offer(reply)):
        if answer.refusal is None:
            return answer
    refusal = refusal_in(reply)
    if answers:
        refusal.add_note("Add --negotiate to pick from what the site can offer instead.")
    raise refusal


@contextmanager
def _new_file(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Create the ticket's file before anything is held. It is private: a ticket holds capacity."""

    def unwritable(cause: OSError) -> InvalidRequest:
        return InvalidRequest(f"{path} cannot be written: {cause.strerror}. Choose another --out.")

    def save(document: bytes) -> None:
        try:
            path.write_bytes(document)
        except OSError as cause:
            raise unwritable(cause) from None

    try:
        path.touch(mode=0o600, exist_ok=False)
    except OSError as cause:
        raise unwritable(cause) from None
    try:
        yield save
    finally:
        if not path.stat().st_size:
            path.unlink()


def show(
    file: _File,
    trust: Annotated[
        Path | None, pem_option("Check it by these certificates. Or set QUARTERMASTER_TRUST.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what a ticket says, offline. Only the site knows whether it is still unused."""
    from quartermaster.client.credentials import load_bytes, load_certificates, naming
    from quartermaster.wire.negotiation.tickets import read_ticket, verify_ticket

    bundle = trust or os.environ.get("QUARTERMASTER_TRUST")
    trusted, document = load_certificates(bundle) if bundle else None, load_bytes(file)
    with naming(file):
        ticket = read_ticket(document) if trusted is None else verify_ticket(document, trusted)
    if as_json:
        print_json(vars(ticket) | {"verified": trusted is not None})
        return
    unchecked = "The signature was NOT checked. Give the site's certificates with --trust.\n"
    typer.echo(unchecked if trusted is None else "The signature is good.\n")
    _print_ticket(ticket)


def redeem(
    file: _File,
    agreement_id: Annotated[
        str | None, Option("--id", help="Your id for the agreement. With it, you can send again.")
    ] = None,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Make a ticket your agreement, at the site that issued it."""
    from quartermaster.cli.views.agreement import print_agreement
    from quartermaster.client.credentials import load_bytes, naming
    from quartermaster.wire.negotiation.tickets import factory_of

    document = load_bytes(file)
    with naming(file):
        factory = factory_of(document)
    if not (login.url or os.environ.get("QUARTERMASTER_URL")):
        # A file from someone else must not decide where the password goes.
        raise InvalidRequest(f"Give --url. The ticket names {visible(factory[:200])}")
    with login.connect() as client:
        handle = client.redeem(document, agreement_id=agreement_id)
        agreement = handle.read()
    print_agreement(agreement, handle.address, count=3, as_json=as_json)


def _print_ticket(ticket: "Ticket") -> None:
    from quartermaster.cli.views.agreement import print_signed
    from quartermaster.model.agreements.negotiations import BEARER

    print_fields(
        {
            "Ticket": ticket.id,
            "Site": ticket.factory,
            "Holder": "the bearer" if ticket.holder == BEARER else ticket.holder,
            "Issued by": ticket.issued_by,
        }
    )
    print_signed(ticket.proposal)
