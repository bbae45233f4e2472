"""The `approve` and `reject` commands, for pending agreements."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from quartermaster.cli.access import open_site
from quartermaster.cli.options import Data, Database, Json, Reference
from quartermaster.cli.output import print_result, visible
from quartermaster.model.limits import check_label
from quartermaster.model.time.text import describe_span
from quartermaster.model.units import format_amount

if TYPE_CHECKING:
    from quartermaster.model.agreements.agreement import Agreement
    from quartermaster.services.site import Site


def approve(
    reference: Reference, data: Data = None, database: Database = None, as_json: Json = False
) -> None:
    """Approve a pending agreement. `list --pending` shows them."""
    from quartermaster.services.agreements import approvals

    now = datetime.now(UTC)
    with open_site(data, database) as site:
        approved = approvals.approve(site, _find_key(site, reference, now), now)
    _report("Approved", approved, as_json)


def reject(
    reference: Reference,
    reason: Annotated[str | None, typer.Option(help="Why, for the tenant.")] = None,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Reject a pending agreement and free its capacity."""
    from quartermaster.services.agreements import approvals

    if reason is not None:
        check_label(reason, "The reason")
    now = datetime.now(UTC)
    with open_site(data, database) as site:
        rejected = approvals.reject(site, _find_key(site, reference, now), reason, now)
    _report("Rejected", rejected, as_json)


def _find_key(site: "Site", reference: str, now: datetime) -> str:
    """Return the agreement's key. An id that several tenants have used means the pending one."""
    from quartermaster.client.references import find_key
    from quartermaster.model.agreements.agreement import State
    from quartermaster.services.agreements.queries import history

    known = history(site, now)
    awaited = {each.agreement_id for each in known if each.state is State.PENDING}
    return find_key(
        reference,
        [each for each in known if each.state is State.PENDING or each.agreement_id not in awaited],
    )


def _report(verb: str, agreement: "Agreement", as_json: bool) -> None:
    lines = [f"{verb} {agreement.agreement_id} of {agreement.tenant}."]
    degradations = agreement.degradations if agreement.state.holds_capacity else ()
    for each in degradations:
        cuts = "; ".join(
            f"{format_amount(cut.left)} {describe_span(cut.start, cut.end)}" for cut in each.cuts
        )
        lines.append(f'Warning: {each.cause} Part "{each.part}" keeps only {cuts}.')
    result = {"key": agreement.key, "state": agreement.state, "degraded": bool(degradations)}
    print_result(result, "\n".join(map(visible, lines)), as_json)
