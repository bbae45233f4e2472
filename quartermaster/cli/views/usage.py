"""Reviews of usage and shares of a pool, as tables and as JSON."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from typer import echo

from quartermaster.cli.output import print_json, print_table, utc_text
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.usage import PoolReview, Review
from quartermaster.model.pools import Pool
from quartermaster.model.time.text import describe_span
from quartermaster.model.units import with_units

if TYPE_CHECKING:
    from quartermaster.services.usage.operator_reports import PoolUsageReport
    from quartermaster.services.usage.rationing import PartShare

Reviewed = Sequence[tuple[Agreement, Sequence[Review]]]


def print_reviews(reviewed: Reviewed, *, as_json: bool) -> None:
    if as_json:
        print_json({"parts": _reviews_json(reviewed)})
        return
    pairs = [(agreement, review) for agreement, reviews in reviewed for review in reviews]
    pairs.sort(key=lambda pair: not pair[1].over)
    headings = ["Tenant", "Agreement", "Part", "Pool", "Samples", "Above quantile", "Above peak"]
    with_shares = any(review.share for _, review in pairs)
    rows = (
        [agreement.tenant, agreement.agreement_id, *_cells(review), *[_share(review)] * with_shares]
        for agreement, review in pairs
    )
    headings += ["Verdict", *["Latest share"] * with_shares]
    print_table(headings, rows, empty="No part has samples of usage in this time.")
    if notes := [note for pair in pairs for note in _notes(*pair)]:
        echo("\n" + "\n".join(notes))
    if any(review.correction for _, review in pairs):
        echo("\nThe tenant gets a profile that fits with `quartermaster usage correct AGREEMENT`.")


def print_site_review(pools: Sequence[PoolReview], reviewed: Reviewed, *, as_json: bool) -> None:
    if as_json:
        print_json({"pools": pools, "parts": _reviews_json(reviewed)})
        return
    print_reviews(reviewed, as_json=False)
    echo()
    rows = (
        [
            pool.pool,
            _percent(1 - pool.assurance),
            "" if (short := _time_short(pool)) is None else _percent(short),
            _percent(pool.coverage),
            _outlook(pool),
        ]
        for pool in pools
    )
    print_table(["Pool", "May be short", "Was short", "Measured", "Promise"], rows)


def print_pool_report(report: "PoolUsageReport", *, as_json: bool) -> None:
    if as_json:
        print_json(report)
        return

    def hours(amount: float) -> str:
        return f"{amount:.10g} unit-hours of {report.units}"

    echo(f'Reported for pool "{report.pool}", {describe_span(report.start, report.end)}.')
    echo(f"Parts: {report.parts}. Used: {hours(report.used_unit_hours)}.")
    echo(f"Shortfalls: {report.shortfalls}. Best effort: {hours(report.best_effort_unit_hours)}.")
    if report.before_start_unit_hours:
        echo(f"Kept as history from before their start: {hours(report.before_start_unit_hours)}.")
    if report.unmatched:
        echo(f"Left out, with no part in the pool at that time: {', '.join(report.unmatched)}.")
    for name, amount in report.unbooked_unit_hours.items():
        echo(f"Left out: {name} used {hours(amount)} while none of its parts ran.")


def print_shares(pool: Pool, portions: Sequence["PartShare"], *, as_json: bool) -> None:
    if as_json:
        shares = [
            _identity(each.agreement) | {"part": each.part} | vars(each.claim) | vars(each.share)
            for each in portions
        ]
        print_json(
            {"pool": pool.name, "capacity": pool.capacity, "units": pool.units, "shares": shares}
        )
        return
    rows = (
        [
            each.agreement.tenant,
            each.agreement.agreement_id,
            each.part,
            str(each.claim.priority),
            utc_text(each.share.time),
            *map(_amount, (each.claim.floor, each.claim.peak, each.claim.demand)),
            _amount(each.share.served),
        ]
        for each in portions
    )
    demand = _amount(sum(each.claim.demand for each in portions))
    echo(f"Demand is {demand} of {with_units(_amount(pool.capacity), pool.units)}.\n")
    headings = ["Tenant", "Agreement", "Part", "Priority", "At", "Floor", "Peak", "Demand"]
    print_table([*headings, "Served"], rows, empty="No active part has a recent sample.")


def _reviews_json(reviewed: Reviewed) -> list[dict[str, object]]:
    return [_identity(each) | vars(review) for each, reviews in reviewed for review in reviews]


def _identity(agreement: Agreement) -> dict[str, object]:
    return {name: getattr(agreement, name) for name in ("tenant", "agreement_id", "key")}


def _cells(review: Review) -> list[str]:
    if not review.samples:
        return [review.part, review.pool, "0", "", "", "no samples"]
    above = (f"{n} ({n / review.samples:.1%})" for n in (review.above_quantile, review.above_peak))
    within = "within chance" if review.above_quantile else "within"
    verdict = "over" if review.over else within
    return [review.part, review.pool, str(review.samples), *above, verdict]


def _notes(agreement: Agreement, review: Review) -> list[str]:
    name = f"{agreement.tenant}/{agreement.agreement_id}/{review.part}"
    notes = {"has no correction": review.reason, "is not followed": review.not_followed}
    return [f"{name} {what}. {why}" for what, why in notes.items() if why]


def _share(review: Review) -> str:
    share = review.share
    return (
        f"{_amount(share.served)} of {with_units(_amount(share.demand), review.units)}"
        if share
        else ""
    )


def _outlook(pool: PoolReview) -> str:
    if lack := pool.shortfall:
        return (
            "at risk: with corrected profiles it lacks "
            f"{with_units(_amount(lack.short_by), lack.units)} "
            f"{describe_span(lack.start, lack.end)}"
        )
    if pool.at_risk:
        return "at risk: it was short too often"
    if pool.kept is None:
        return "unknown: some parts have no samples" if pool.coverage else "no samples"
    if min(pool.coverage, pool.fully_measured) < pool.assurance:
        return "unknown: only some of the time was measured"
    return "kept, by tenants' own reports" if pool.self_reported else "kept"


def _time_short(pool: PoolReview) -> float | None:
    """Partial samples can show that a pool was short, but never that it was not."""
    if pool.kept is None:
        return pool.time_above_capacity or None
    return max(1 - pool.kept, pool.time_above_capacity or 0)


def _amount(value: float) -> str:
    return f"{value:.6g}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
