"""What `list --ended` and `show` do about agreements that have ended."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from quartermaster.cli.output import print_note, print_table, utc_text, visible
from quartermaster.model.errors import InvalidRequest, ResourceUnknown

if TYPE_CHECKING:
    from quartermaster.client import Client
    from quartermaster.model.agreements.history import EndedAgreement, EndedSummary


def print_history(page: "Sequence[EndedSummary]", limit: int, *, with_tenants: bool) -> None:
    rows = (
        [
            *([each.tenant] if with_tenants else []),
            each.agreement_id,
            each.name or "",
            ", ".join(each.pools),
            *map(utc_text, (each.start, each.ending.at)),
            each.ending.how,
            visible(each.ending.reason or ""),
        ]
        for each in page
    )
    headings = ["Agreement", "Name", "Pools", "Start", "Ended", "How", "Reason"]
    headings = ["Tenant", *headings] if with_tenants else headings
    print_table(headings, rows, empty="No ended agreements.")
    if len(page) == limit:
        print_note(f"For earlier ones, use --before {page[-1].key}")


def find_ended(client: "Client", reference: str) -> "EndedAgreement | None":
    # A site of an earlier release has no such operation.
    with suppress(ResourceUnknown, InvalidRequest):
        return client.ended_agreement(reference)
    return None
