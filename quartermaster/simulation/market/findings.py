"""Test the published findings about the hybrid market. Each holds only if all its checks do."""

from collections.abc import Iterable, Iterator, Mapping

from quartermaster.simulation.market.figures import Figures
from quartermaster.simulation.market.inputs import RECHARGING, STEADY, DemandLevel
from quartermaster.simulation.reports import CheckedClaim

Sweep = Mapping[DemandLevel, Figures]
# The least and the most demand along one axis.
_Ends = list[tuple[Figures, Figures]]
# A claim, whether each of its checks held in each case, and the figures to show.
_Test = tuple[str, Mapping[str, list[bool]], str]
# The most that a settled price moves from the third quarter to the last.
_DRIFT = 0.2
# A price has inflated if its last quarter is more than this many times its first.
_INFLATED = 1.1


def findings_of(sweeps: Mapping[str, Sweep]) -> Iterator[CheckedClaim]:
    for test in (_shares, _lease_costs_more, _prices_rise, _prices_settle):
        for funding, sweep in sweeps.items():
            claim, checks, figures = test(sweep)
            yield _finding(f"{claim} ({funding} funding)", checks, figures)
    yield _inflation(sweeps[STEADY], "5. Steady funding inflates prices", expected=True)
    claim = "5. Self-recharging currency does not inflate prices"
    yield _inflation(sweeps[RECHARGING], claim, expected=False)


def _shares(sweep: Sweep) -> _Test:
    checks = {"the lease share is 1": [each.lease_share.mean == 1 for each in sweep.values()]} | {
        f"the auction share falls with {axis}": [
            less.auction_share.exceeds(more.auction_share) for less, more in ends
        ]
        for axis, ends in _axes(sweep)
    }
    claim = "1. The lease share stays at 1 as demand grows, and the auction share falls"
    caveat = "The lease share is 1 by construction, unless the ledger sells too much."
    return claim, checks, f"{_span('Auction share', sweep, 'auction_share')} {caveat}"


def _lease_costs_more(sweep: Sweep) -> _Test:
    checks = {
        "running leases pay more than the auction price": [
            each.lease_price_paid.exceeds(each.auction_price) for each in sweep.values()
        ]
    }
    return (
        "2. A lease always costs more than the auction",
        checks,
        f"{_span('Paid for leases', sweep, 'lease_price_paid')} "
        f"{_span('Auction price', sweep, 'auction_price')} "
        "A quoted lease price is never the lower one, by construction.",
    )


def _prices_rise(sweep: Sweep) -> _Test:
    checks = {
        f"both rise with {axis}": [
            more.auction_price.exceeds(less.auction_price)
            and more.lease_price.exceeds(less.lease_price)
            for less, more in ends
        ]
        for axis, ends in _axes(sweep)
    }
    figures = _span("Auction price", sweep, "auction_price")
    evidence = f"{figures} The quoted lease price follows it by construction."
    return "3. Both prices rise with demand", checks, evidence


def _prices_settle(sweep: Sweep) -> _Test:
    checks = {
        "the last quarter is within 20% of the third": [
            abs(each.late_drift.mean - 1) <= _DRIFT for each in sweep.values()
        ],
        "settling takes longer at the most demand than at the least": [
            sweep[max(sweep)].settling_step.exceeds(sweep[min(sweep)].settling_step)
        ],
    }
    figures = _span("Settling step", sweep, "settling_step")
    return "4. Prices settle over time, more slowly under high demand", checks, figures


def _inflation(sweep: Sweep, claim: str, *, expected: bool) -> CheckedClaim:
    ratios = [each.inflation.mean for each in sweep.values()]
    check = (
        {"the auction price gains over 10%": [ratio > _INFLATED for ratio in ratios]}
        if expected
        else {"the auction price gains 10% at most": [ratio <= _INFLATED for ratio in ratios]}
    )
    return _finding(claim, check, _span("Last quarter over first", sweep, "inflation"))


def _finding(claim: str, checks: Mapping[str, list[bool]], figures: str) -> CheckedClaim:
    counts = (f"{what} in {sum(held)} of {len(held)} cases" for what, held in checks.items())
    holds = all(all(held) for held in checks.values())
    return CheckedClaim(claim, holds, f"{'; '.join(counts).capitalize()}. {figures}")


def _axes(sweep: Sweep) -> Iterable[tuple[str, _Ends]]:
    rates, sizes = (sorted(set(values)) for values in zip(*sweep, strict=True))
    by_rate = [
        (sweep[DemandLevel(rates[0], size)], sweep[DemandLevel(rates[-1], size)]) for size in sizes
    ]
    by_size = [
        (sweep[DemandLevel(rate, sizes[0])], sweep[DemandLevel(rate, sizes[-1])]) for rate in rates
    ]
    return ("the request rate", by_rate), ("the job size", by_size)


def _span(what: str, sweep: Sweep, figure: str) -> str:
    low, high = (getattr(sweep[level], figure) for level in (min(sweep), max(sweep)))
    return f"{what}: {low} at the least demand, {high} at the most."
