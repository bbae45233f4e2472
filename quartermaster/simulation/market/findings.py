"""The published findings about the hybrid market, each put to a test that it can fail.

A finding holds only if every one of its comparisons does.
"""

from collections.abc import Iterable, Iterator, Mapping

from quartermaster.simulation.market.figures import Figures
from quartermaster.simulation.market.inputs import RECHARGING, STEADY, Level
from quartermaster.simulation.reports import Finding

Sweep = Mapping[Level, Figures]
# The least and the most demand along one axis.
_Ends = list[tuple[Figures, Figures]]
# The most that a settled price moves from the third quarter to the last.
_DRIFT = 0.2
# A price has inflated if its last quarter is more than this many times its first.
_INFLATED = 1.1


def findings_of(sweeps: Mapping[str, Sweep]) -> Iterator[Finding]:
    for test in (_shares, _lease_costs_more, _prices_rise, _prices_settle):
        for funding, sweep in sweeps.items():
            claim, checks, figures = test(sweep)
            yield _finding(f"{claim} ({funding} funding)", checks, figures)
    for funding, claim in (
        (STEADY, "5. Steady funding inflates prices"),
        (RECHARGING, "5. Self-recharging currency does not inflate prices"),
    ):
        ratios = [each.inflation for each in sweeps[funding].values()]
        low, high = _extremes(sweeps[funding])
        check = (
            {"the auction price gains over 10%": [r.mean > _INFLATED for r in ratios]}
            if funding == STEADY
            else {"the auction price gains 10% at most": [r.mean <= _INFLATED for r in ratios]}
        )
        figures = _span("Last quarter over first", low.inflation, high.inflation)
        yield _finding(claim, check, figures)


_Test = tuple[str, Mapping[str, list[bool]], str]


def _shares(sweep: Sweep) -> _Test:
    low, high = _extremes(sweep)
    checks = {"the lease share is 1": [each.lease_share.mean == 1 for each in sweep.values()]} | {
        f"the auction share falls with {axis}": [
            less.auction_share.exceeds(more.auction_share) for less, more in ends
        ]
        for axis, ends in _axes(sweep)
    }
    figures = _span("Auction share", low.auction_share, high.auction_share)
    return (
        "1. The lease share stays at 1 as demand grows, and the auction share falls",
        checks,
        f"{figures} The lease share is 1 by construction, unless the ledger sells too much.",
    )


def _lease_costs_more(sweep: Sweep) -> _Test:
    low, high = _extremes(sweep)
    checks = {
        "running leases pay more than the auction price": [
            each.lease_price_paid.exceeds(each.auction_price) for each in sweep.values()
        ]
    }
    return (
        "2. A lease always costs more than the auction",
        checks,
        f"{_span('Paid for leases', low.lease_price_paid, high.lease_price_paid)} "
        f"{_span('Auction price', low.auction_price, high.auction_price)} "
        "A quoted lease price is never the lower one, by construction.",
    )


def _prices_rise(sweep: Sweep) -> _Test:
    low, high = _extremes(sweep)
    checks = {
        f"both rise with {axis}": [
            more.auction_price.exceeds(less.auction_price)
            and more.lease_price.exceeds(less.lease_price)
            for less, more in ends
        ]
        for axis, ends in _axes(sweep)
    }
    figures = _span("Auction price", low.auction_price, high.auction_price)
    return (
        "3. Both prices rise with demand",
        checks,
        f"{figures} The quoted lease price follows it by construction.",
    )


def _prices_settle(sweep: Sweep) -> _Test:
    low, high = _extremes(sweep)
    checks = {
        "the last quarter is within 20% of the third": [
            abs(each.late_drift.mean - 1) <= _DRIFT for each in sweep.values()
        ],
        "settling takes longer at the most demand than at the least": [
            high.settling_step.exceeds(low.settling_step)
        ],
    }
    figures = _span("Settling step", low.settling_step, high.settling_step)
    return "4. Prices settle over time, more slowly under high demand", checks, figures


def _finding(claim: str, checks: Mapping[str, list[bool]], figures: str) -> Finding:
    counts = (f"{what} in {sum(held)} of {len(held)} cases" for what, held in checks.items())
    holds = all(all(held) for held in checks.values())
    return Finding(claim, holds, f"{'; '.join(counts).capitalize()}. {figures}")


def _axes(sweep: Sweep) -> Iterable[tuple[str, _Ends]]:
    rates, sizes = (sorted(set(values)) for values in zip(*sweep, strict=True))
    by_rate = [(sweep[Level(rates[0], size)], sweep[Level(rates[-1], size)]) for size in sizes]
    by_size = [(sweep[Level(rate, sizes[0])], sweep[Level(rate, sizes[-1])]) for rate in rates]
    return ("the request rate", by_rate), ("the job size", by_size)


def _extremes(sweep: Sweep) -> tuple[Figures, Figures]:
    return sweep[min(sweep)], sweep[max(sweep)]


def _span(what: str, low: object, high: object) -> str:
    return f"{what}: {low} at the least demand, {high} at the most."
