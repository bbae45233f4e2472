"""Print an agreement's deliveries, guarantee verdicts, degradations and alternatives."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from itertools import count, dropwhile

import typer

from quartermaster.cli.output import print_fields, print_table, utc_text, visible
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.agreements.degradations import Alternative
from quartermaster.model.delivery.guarantees import Availability, Guarantee, Verdict
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.units import format_amount, format_with_units

_CUTS_SHOWN, _LAYERS_SHOWN = 10, 3


def print_deliveries(deliveries: Sequence[Delivery]) -> None:
    rows = (
        [
            each.part,
            each.state,
            *map(format_amount, (each.floor, each.acquired, each.peak)),
            format_with_units(each.delivered, each.units),
            each.allotment or "",
            each.problem or "",
        ]
        for each in deliveries
    )
    headings = ["Part", "Service", "Floor", "Acquired", "Peak", "Delivered", "Allotment", "Problem"]
    print_table(headings, rows)
    _print_bursts(deliveries)


def print_ways_to_submit(deliveries: Sequence[Delivery]) -> None:
    lines = [
        f'Submit to part "{each.part}" with: sbatch --reservation={each.reservation}'
        for each in deliveries
        if each.reservation
    ]
    if lines:
        typer.echo("\n" + "\n".join(map(visible, lines)))


def _print_bursts(deliveries: Sequence[Delivery]) -> None:
    if lines := [line for each in deliveries for line in _burst_lines(each)]:
        typer.echo("\n" + "\n".join(map(visible, lines)))


def _burst_lines(delivery: Delivery) -> Iterator[str]:
    def amount(value: float) -> str:
        # "1 node", but "1 Gbit/s" and "1 Mbps".
        is_word = value == 1 and re.fullmatch("[A-Za-z]+(?<!bp)s", delivery.units)
        return f"{format_amount(value)} {delivery.units[:-1] if is_word else delivery.units}"

    part = f'Part "{delivery.part}"'
    if delivery.demand > delivery.delivered:
        yield f"{part} wants {amount(delivery.demand)}."
    if left := [each for each in delivery.allowance if each.left]:
        # A distribution can have dozens of layers. Its lowest and its highest tell the most.
        shown = left if len(left) <= _LAYERS_SHOWN else [left[0], left[len(left) // 2], left[-1]]
        spans = (f"up to {amount(each.amount)} for {length_text(each.left)} more" for each in shown)
        yield f"{part} is assured of bursts {', and '.join(spans)}."
    elif delivery.allowance or delivery.best_effort:
        yield f"{part} has no allowance left, so a burst is best effort."
    if delivery.best_effort:
        yield (
            f"Warning: {part.replace('P', 'p', 1)} has {amount(delivery.best_effort)} as best "
            "effort, which costs the pool's price by the hour, counts in quotas and can be taken "
            "back. `quartermaster report` has the cost so far."
        )
    if delivery.reclaim_at:
        yield f"{part} can lose its burst from {utc_text(delivery.reclaim_at)}."


def length_text(length: timedelta) -> str:
    """Write a length in its two largest units, rounded down: `1 day 9 hours`."""
    minutes, seconds = divmod(length.seconds, 60)
    counts = {"day": length.days, "hour": minutes // 60, "minute": minutes % 60, "second": seconds}
    largest = list(dropwhile(lambda pair: not pair[1], counts.items()))[:2]
    words = (f"{number} {unit}{'' if number == 1 else 's'}" for unit, number in largest if number)
    return " ".join(words) or "under a second"


def print_outcome(
    agreement: Agreement, deliveries: Sequence[Delivery], verdicts: Sequence[Verdict]
) -> None:
    # Where no back end enforces a part, its delivery only repeats its terms.
    if shown := [each for each in deliveries if each.enforced or each.acquired]:
        typer.echo()
        print_deliveries(shown)
    _print_bursts([each for each in deliveries if each not in shown])
    if verdicts:
        typer.echo()
        known = {f.guarantee.name: f.guarantee for f in agreement.foreign if f.guarantee}
        headings = ["Guarantee", "Objective", "State", "Measured", "Judged until", "Violations"]
        rows = (_verdict_cells(verdict, known.get(verdict.term)) for verdict in verdicts)
        print_table([*headings, "Credit", "Note"], rows)


def _verdict_cells(verdict: Verdict, guarantee: Guarantee | None) -> list[str]:
    objective = measured = ""
    if guarantee is not None:
        if isinstance(goal := guarantee.objective, Availability):
            objective, as_text = f"availability >= {_percent(goal.at_least)}", _percent
        else:
            objective, as_text = (
                f"start delay <= {_seconds(goal.at_most.total_seconds())}",
                _seconds,
            )
        measured = "" if verdict.measured is None else as_text(verdict.measured)
    note = verdict.problem or ""
    if not note and guarantee and guarantee.penalty and verdict.cap < guarantee.penalty.amount:
        most = f"at most {_money(verdict.cap, verdict.currency)}" if verdict.cap else "no credit"
        note = f"The site grants {most} for a violation."
    return [
        visible(verdict.term),
        objective,
        verdict.state,
        measured,
        utc_text(verdict.judged_until) if verdict.judged_until else "",
        str(verdict.violations),
        _money(verdict.credit, verdict.currency),
        visible(note),
    ]


def _percent(value: float) -> str:
    return f"{value * 100:.9g}%"


def _seconds(value: float) -> str:
    return f"{value:.9g} s"


def _money(amount: Decimal, currency: str | None) -> str:
    return f"{amount.normalize():f} {currency or ''}".rstrip()


def state_text(state: State, *, degraded: bool, place: int | None = None) -> str:
    if place:
        return f"{state.in_words} (place {place} in the queue)"
    return f"{state.in_words} (degraded)" if degraded else state.in_words


def print_degradations(agreement: Agreement) -> None:
    numbers = count(1)
    for degradation in agreement.degradations:
        typer.echo()
        print_fields(
            {
                "Degraded": f"{degradation.part} in {degradation.pool}",
                "Since": utc_text(degradation.since),
                "Cause": degradation.cause,
            }
        )
        typer.echo()
        cuts = degradation.cuts
        rows = (
            [utc_text(cut.start), utc_text(cut.end), format_amount(cut.left)]
            for cut in cuts[:_CUTS_SHOWN]
        )
        print_table(["Cut from", "To", "Left"], rows)
        if len(cuts) > _CUTS_SHOWN:
            typer.echo(f"And {len(cuts) - _CUTS_SHOWN} more, which --json lists.")
        typer.echo()
        print_table(
            ["#", "Alternative"],
            ([str(next(numbers)), each.description] for each in degradation.alternatives),
            empty="The site has no alternative to offer.",
        )
    if _alternatives(agreement):
        typer.echo(f"\nTo take one: quartermaster change {agreement.key} --alternative N")


def pick_alternatives(agreement: Agreement, numbers: Sequence[int]) -> list[Alternative]:
    """Return the alternatives with these numbers, as `print_degradations` numbers them."""
    offered = _alternatives(agreement)
    if not offered:
        why = "the site has found none" if agreement.degradations else "it is not degraded"
        raise InvalidRequest(f"The agreement has no alternatives: {why}.")
    if max(numbers) > len(offered):
        raise InvalidRequest(
            f"There is no alternative {max(numbers)}. Pick from 1 to {len(offered)}."
        )
    return [offered[number - 1] for number in numbers]


def _alternatives(agreement: Agreement) -> list[Alternative]:
    return [each for degradation in agreement.degradations for each in degradation.alternatives]
