"""The schema of a hybrid-market scenario file."""

from decimal import Decimal
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from quartermaster.formats.toml import Section
from quartermaster.model.billing.money import Funding, rounded
from quartermaster.model.billing.prices import HOURLY

# Prices are for an hour, so a step is one.
STEP = HOURLY
STEADY, RECHARGING = "steady", "recharging"
# Over all runs.
_MOST_STEPS, _MOST_JOBS, _MOST_JOB_STEPS = 2_000_000, 1_000_000, 20_000_000


def _levels(values: list[float]) -> list[float]:
    if not 2 <= len(set(values)) == len(values) <= 8:
        raise ValueError("List from 2 to 8 different numbers, to be compared.")
    return sorted(values)


def as_money(number: float) -> Decimal:
    return rounded(Decimal(str(number)))


_Nodes = Annotated[int, Field(ge=1, le=100_000)]
_Amount = Annotated[float, Field(ge=0.01, le=1_000_000)]


class DemandLevel(NamedTuple):
    rate: float
    size: float


class NodesSection(Section):
    leased: _Nodes
    auctioned: _Nodes
    lease_multiple: float = Field(default=2, ge=1, le=1000)
    lease_floor: float = Field(default=0, ge=0, le=1_000_000)


class DemandSection(Section):
    request_rates: Annotated[
        list[Annotated[float, Field(ge=0.001, le=1000)]], AfterValidator(_levels)
    ]
    job_sizes: Annotated[list[Annotated[float, Field(ge=1, le=100_000)]], AfterValidator(_levels)]
    job_steps: float = Field(ge=1, le=10_000)

    def levels(self) -> list[DemandLevel]:
        return [DemandLevel(rate, size) for rate in self.request_rates for size in self.job_sizes]


class ClientsSection(Section):
    count: int = Field(ge=1, le=10_000)
    prefer_lease: float = Field(default=0.5, ge=0, le=1)
    spend: float = Field(default=1, ge=0.001, le=1)


class ClientFundingSection(Section):
    per_step: _Amount
    cap: _Amount | None = None
    recharge_steps: int = Field(ge=1, le=10_000)

    def fundings(self) -> dict[str, Funding]:
        """Return steady and recharging funding, of equal long-run rate unless there is a cap."""
        amount, cap = as_money(self.per_step), None if self.cap is None else as_money(self.cap)
        return {
            STEADY: Funding(amount=amount, every=STEP, cap=cap),
            RECHARGING: Funding(
                amount=amount * self.recharge_steps, recharge=STEP * self.recharge_steps
            ),
        }


class MarketInputs(Section):
    kind: Literal["hybrid-market"]
    # One seed would have no spread to judge a difference by.
    seeds: int = Field(default=5, ge=2, le=100)
    steps: int = Field(default=1000, ge=20, le=100_000)
    pool: NodesSection
    demand: DemandSection
    clients: ClientsSection
    funding: ClientFundingSection

    @model_validator(mode="after")
    def _refuse_too_much_work(self) -> Self:
        levels = self.demand.levels()
        steps = self.steps * self.seeds * len(self.funding.fundings())
        jobs = steps * sum(level.rate for level in levels)
        for what, amount, most, key in (
            ("steps", steps * len(levels), _MOST_STEPS, "the levels of demand"),
            ("jobs", jobs, _MOST_JOBS, "demand.request_rates"),
            ("steps of jobs", jobs * self.demand.job_steps, _MOST_JOB_STEPS, "demand.job_steps"),
        ):
            if amount > most:
                raise ValueError(
                    f"All runs together come to {amount:,.0f} {what}, and the limit is {most:,}. "
                    f"Lower seeds, steps or {key}."
                )
        return self
