"""Print an agreement's terms and its next occurrences."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from datetime import UTC, datetime
from itertools import islice

import typer

from quartermaster.cli.output import print_fields, print_json, print_table, utc_text
from quartermaster.cli.views.delivery import print_degradations, print_outcome, state_text
from quartermaster.formats.parsing.quantities import format_follow, format_quantity
from quartermaster.model.agreements.agreement import Agreement, Offer, Version, earliest
from quartermaster.model.agreements.history import Ending
from quartermaster.model.agreements.negotiations import Proposal
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.agreements.quantities import is_zero
from quartermaster.model.billing.prices import BidShare
from quartermaster.model.delivery.guarantees import Verdict
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.time.deviations import FOR_GOOD
from quartermaster.model.time.occurrences import Occurrence, occurrences
from quartermaster.model.time.text import describe_span, format_duration
from quartermaster.model.units import format_amount, format_with_units

PART_HEADINGS = ("Part", "Pool", "Start", "End", "Quantity")
_LEVELS_SHOWN = 3


def print_agreement(
    agreement: Agreement,
    address: str | None,
    versions: Sequence[Version] = (),
    *,
    count: int,
    as_json: bool,
    after: datetime | None = None,
    deliveries: Sequence[Delivery] | None = None,
    verdicts: Sequence[Verdict] | None = None,
    share: BidShare | None = None,
    ending: Ending | None = None,
) -> None:
    # One that has ended has no next occurrences, but its past ones can be asked for.
    if agreement.place or (after is None and not agreement.state.holds_capacity):
        count = 0
    since = after or datetime.now(UTC)
    versions = versions or [Version(agreement.version, agreement.created_at, agreement.parts)]
    parts = [
        (part, list(islice(_occurrences_from(agreement, versions, part.name, since), count)))
        for part in agreement.parts
    ]
    if as_json:
        detailed = [asdict(part) | {"occurrences": coming} for part, coming in parts]
        outcome = {"deliveries": deliveries, "verdicts": verdicts, "share": share, "ending": ending}
        print_json(
            {field.name: getattr(agreement, field.name) for field in fields(agreement)}
            | {"address": address, "parts": detailed, "versions": versions}
            | {key: value for key, value in outcome.items() if value is not None}
        )
        return
    print_fields(
        {
            "Agreement": agreement.agreement_id,
            "Name": agreement.name,
            "Tenant": agreement.tenant,
            "For": agreement.on_behalf_of,
            "State": state_text(agreement.state, degraded=bool(agreement.degradations)),
            "Queue": _queue_text(agreement) if agreement.place else None,
            "Ended": f"{utc_text(ending.at)}, {ending.how}" if ending else None,
            "Preemptible": "yes" if agreement.preemptible else None,
            "Reason": agreement.reason,
            "Bid": str(agreement.bid or ""),
            "Share": _share_text(share) if share else None,
            "Price at most" if agreement.place else "Price": str(agreement.price or ""),
            "Deadline" if agreement.place else "Terminates": None
            if ending
            else utc_text(agreement.termination_time),
            "Key": agreement.key,
            "Address": address,
            "Zones": "; ".join(map(str, agreement.zone_rules)),
            "Ignored": ", ".join(part.name for part in agreement.ignored),
        }
    )
    for part, coming in parts:
        _print_part(part, agreement.sites.get(part.name))
        _print_occurrences(coming)
    print_outcome(agreement, deliveries or (), verdicts or ())
    print_degradations(agreement)
    if len(versions) > 1:
        typer.echo()
        rows = (
            [str(version.number), utc_text(version.since), *part_cells(part), _deviations(part)]
            for version in versions
            for part in version.parts
        )
        print_table(["Version", "Since", *PART_HEADINGS, "Also"], rows)


def print_signed(subject: Agreement | Proposal) -> None:
    """Print the terms of a signed document, and nothing that depends on today's date."""
    terms: Agreement | Offer
    if isinstance(subject, Proposal):
        terms = subject.offer
        own = {"Offer": subject.id, "Held until": utc_text(subject.expires_at)}
    else:
        terms = subject
        own = {
            "Key": subject.key,
            "Version": str(subject.version),
            "State": subject.state,
            "Terminates": utc_text(subject.termination_time),
        }
    print_fields(
        {
            "For": terms.on_behalf_of,
            "Agreement": terms.agreement_id,
            "Name": terms.name,
            **own,
            "Bid": str(terms.bid or ""),
            "Price": str(subject.price or ""),
            "Preemptible": "yes" if terms.preemptible else None,
            "Expires": utc_text(terms.expiration_time) if terms.expiration_time else None,
            "Zones": "; ".join(map(str, terms.zone_rules)),
        }
    )
    for part in terms.parts:
        _print_part(part, subject.sites.get(part.name))


def _queue_text(agreement: Agreement) -> str:
    return f"place {agreement.place}; nothing is held or charged until it is booked"


def _share_text(share: BidShare) -> str:
    amount = format_with_units(share.amount, share.units)
    return f"{share.share:.1%} of the auction: {amount} now"


def _occurrences_from(
    agreement: Agreement, versions: Sequence[Version], name: str, since: datetime
) -> Iterator[Occurrence]:
    """Yield a part's occurrences from `since`, each under the version in force at its time."""
    ends = [*(version.since for version in versions[1:]), None]
    for version, superseded in zip(versions, ends, strict=True):
        until = earliest(superseded, agreement.expiration_time)
        for part in (part for part in version.parts if part.name == name):
            for occurrence in occurrences(part, max(since, version.since)):
                if until and occurrence.start >= until:
                    break
                yield replace(occurrence, end=earliest(occurrence.end, superseded))


def part_cells(part: Part) -> list[str]:
    """Return a part's cells for PART_HEADINGS."""
    quantities = (i.quantity for i in part.intervals if not is_zero(i.quantity))
    levels = list(dict.fromkeys(map(format_quantity, quantities))) or ["0"]
    amount = " / ".join(levels) if len(levels) <= _LEVELS_SHOWN else f"{len(levels)} levels"
    if part.recurrence is not Recurrence.NONE:
        amount += f" {part.recurrence.lower()}"
    return [part.name, part.pool or "", utc_text(part.start), utc_text(part.end), amount]


def _deviations(part: Part) -> str:
    spans = ((skip.start, None if skip.end == FOR_GOOD else skip.end) for skip in part.skips)
    words = [f"skips {describe_span(*span)}" for span in spans]
    words += [
        f"{format_quantity(spike.quantity)} more {describe_span(spike.start, spike.end)}"
        for spike in part.spikes
    ]
    if trend := part.trend:
        until = f" until {utc_text(trend.until)}" if trend.until else ""
        words.append(f"{format_amount(trend.per_month * 100)}% a month{until}")
    return "; ".join(words)


def _print_part(part: Part, site: str | None) -> None:
    typer.echo()
    repeats = part.recurrence is not Recurrence.NONE
    print_fields(
        {
            "Part": part.name,
            "Site": site,
            "Pool": part.pool,
            "Start": utc_text(part.start),
            "End": utc_text(part.end),
            "Recurrence": f"{part.recurrence} in {part.time_zone}" if repeats else None,
            "Group": part.group,
            "Kind": part.kind,
            "Requires": ", ".join(map(str, part.requires)),
            "Each": ", ".join(f"{key} {format_quantity(v)}" for key, v in part.each.items()),
            "Fixed": ", ".join(part.fixed),
            "Follows": format_follow(part.follow) if part.follow else None,
            "Also": _deviations(part),
        }
    )
    for number, interval in enumerate(part.intervals):
        level = f"{format_duration(interval.offset):<10} {format_quantity(interval.quantity)}"
        print_fields({"" if number else "Intervals": level})


def _print_occurrences(coming: list[Occurrence]) -> None:
    typer.echo()
    print_table(
        ["From", "To", "Quantity"],
        ([utc_text(o.start), utc_text(o.end), format_quantity(o.quantity)] for o in coming),
        empty="No occurrences lie ahead.",
    )
