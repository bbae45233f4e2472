"""The `acquire`, `release`, `subscribe` and `unsubscribe` commands."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.login import Login
from quartermaster.cli.options import Json, PartName, Reference
from quartermaster.cli.output import print_fields, print_json, print_result, utc_text
from quartermaster.formats.parsing.times import parse_length
from quartermaster.model.errors import InvalidRequest

if TYPE_CHECKING:
    from quartermaster.model.agreements.quantities import Constant
    from quartermaster.model.delivery.status import Delivery

_Amount = Annotated[str, Argument(metavar="AMOUNT", help="Like 4, or '1.5 TB'.")]


def acquire(
    reference: Reference,
    amount: _Amount,
    part: PartName = None,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Take more while an agreement runs, up to its peak."""
    wanted = _parse_amount(amount)
    with login.connect() as client:
        _print_delivery(client.agreement(reference).acquire(wanted, part), as_json=as_json)


def release(
    reference: Reference,
    amount: _Amount,
    part: PartName = None,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Give back some of what you acquired."""
    spare = _parse_amount(amount)
    with login.connect() as client:
        _print_delivery(client.agreement(reference).release(spare, part), as_json=as_json)


def _parse_amount(text: str) -> "Constant":
    from quartermaster.formats.parsing.quantities import parse_quantity
    from quartermaster.model.agreements.quantities import Constant

    if not isinstance(amount := parse_quantity(text), Constant):
        raise InvalidRequest("Give one amount, like 4 or '1.5 TB'.")
    return amount


def _print_delivery(delivery: "Delivery", *, as_json: bool) -> None:
    from quartermaster.cli.views.delivery import print_deliveries

    if as_json:
        print_json(delivery)
    else:
        print_deliveries([delivery])


def subscribe(
    address: Annotated[
        str, Argument(metavar="URL", help="Where notices go. The site must allow it.")
    ],
    agreement: Annotated[
        str | None, Option(metavar="ID", help="Only this one; else all yours, later ones too.")
    ] = None,
    event: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this, like Degraded or Expiring. Repeatable."),
    ] = None,
    length: Annotated[
        str | None, Option("--for", metavar="LENGTH", help="Else as long as the site allows.")
    ] = None,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Have the site send notices of state changes and coming expiry."""
    lifetime = None if length is None else parse_length(length, "--for")
    events = [name for names in event or () for name in names.split(",")]
    with login.connect() as client:
        source = client if agreement is None else client.agreement(agreement)
        made = source.subscribe(address, events, until=lifetime)
    if as_json:
        print_json({"key": made.key, "address": made.address, "until": made.until})
    else:
        print_fields(
            {"Subscription": made.key, "Notices to": address, "Until": utc_text(made.until)}
        )
        typer.echo(f"\nTo end it: quartermaster unsubscribe {made.key}")


def unsubscribe(
    subscription: Annotated[str, Argument(help="Its key or address.")],
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """End a subscription."""
    with login.connect() as client:
        handle = client.subscription(subscription)
        handle.unsubscribe()
    print_result({"key": handle.key}, f"Ended the subscription {handle.key}.", as_json)
