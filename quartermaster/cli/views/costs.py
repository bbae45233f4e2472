"""Print what a dry run would have cost."""

from dataclasses import asdict

import typer

from quartermaster.cli.output import print_fields, print_json, print_table, utc_text, visible
from quartermaster.cli.views.agreement import PART_HEADINGS, part_cells
from quartermaster.model.billing.costs import Costs, Preview
from quartermaster.model.billing.money import describe_balance, describe_money


def print_preview(preview: Preview, *, as_json: bool) -> None:
    if as_json:
        print_json(
            {
                "applied": False,
                **_json_of(preview.costs),
                "parts": preview.terms and preview.terms.parts,
                "later": preview.later and _json_of(preview.later) | {"at": preview.until},
                "at_peers": preview.at_peers,
                "waits": preview.waits,
            }
        )
        return
    if preview.terms:
        rows = ([visible(cell) for cell in part_cells(part)] for part in preview.terms.parts)
        print_table(PART_HEADINGS, rows)
        typer.echo()
    print_fields(_fields_of(preview.costs, has_terms=preview.terms is not None))
    if note := _note_on(preview):
        typer.echo(note)
    if later := preview.later:
        outcome = f"{_verb(later)} {later.describe_total()}"
        outcome = f"Price {later.price}" if later.balance is None else outcome
        typer.echo(f"These amounts move with the clock. At {utc_text(preview.until)}: {outcome}.")
    typer.echo("Dry run: nothing was changed.")


def _json_of(costs: Costs) -> dict[str, object]:
    return asdict(costs) | {"price": costs.price, "total": costs.total}


def _fields_of(costs: Costs, *, has_terms: bool) -> dict[str, str | None]:
    fields: dict[str, str | None] = {"Price": str(costs.price) if costs.price else None}
    if costs.balance is None:
        return fields
    if costs.refund or not has_terms:
        fields["Refund"] = describe_money(costs.refund, costs.currency)
        fields["Fee"] = describe_money(costs.fee, costs.currency)
    fields[_verb(costs)] = costs.describe_total()
    return fields | {"New balance": describe_balance(costs.balance, costs.currency)}


def _verb(costs: Costs) -> str:
    return "Paid back" if costs.rounded_total < 0 else "Set aside" if costs.in_escrow else "To pay"


def _note_on(preview: Preview) -> str | None:
    if preview.at_peers:
        return "Other sites provide it. No money moves here, and their fees are not included."
    if preview.waits:
        return "Nothing is paid while it waits in the queue."
    return "No money moves." if preview.costs.balance is None else None
