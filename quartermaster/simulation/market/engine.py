"""One run of a hybrid market: clients lease or bid, on the product's bank accounts and ledger."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import ROUND_DOWN, Decimal
from typing import NamedTuple

import numpy as np
import simpy
from simpy.events import ProcessGenerator

from quartermaster.market.auction import lease_price, mean_price, shares
from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.billing.bank_accounts import BankAccount
from quartermaster.model.billing.money import SMALLEST, Funding
from quartermaster.model.pools import Pool
from quartermaster.planner.ledger import Ledger
from quartermaster.simulation.market.inputs import STEP, DemandLevel, MarketInputs, as_money

_START = datetime(2030, 1, 1, tzinfo=UTC)
# In each step jobs arrive at its start, are observed in its middle, and end just before its end.
_MIDDLE, _JUST_BEFORE = 0.5, 0.25


class MarketJob(NamedTuple):
    id: int
    step: int
    client: int
    nodes: int
    steps: int
    prefers_lease: bool


@dataclass
class Trace:
    """One run's record. A price is per node and step; a share is of the nodes that a job wants."""

    # One for each step.
    auction_prices: list[float] = field(default_factory=list)
    lease_prices: list[float] = field(default_factory=list)
    # One for each step in which such jobs run: their mean.
    auction_shares: list[float] = field(default_factory=list)
    lease_shares: list[float] = field(default_factory=list)
    # A lease keeps the price at which it was taken.
    lease_prices_paid: list[float] = field(default_factory=list)
    leases: int = 0
    bids: int = 0
    unfunded: int = 0


def draw_jobs(inputs: MarketInputs, level: DemandLevel, seed: int) -> list[MarketJob]:
    random = np.random.default_rng(seed)
    steps = np.repeat(np.arange(inputs.steps), random.poisson(level.rate, inputs.steps))
    count = len(steps)
    columns = (
        steps,
        random.integers(inputs.clients.count, size=count),
        1 + random.poisson(level.size - 1, count),
        1 + random.poisson(inputs.demand.job_steps - 1, count),
        random.random(count) < inputs.clients.prefer_lease,
    )
    return list(map(MarketJob, range(count), *(column.tolist() for column in columns)))


class Market:
    def __init__(self, inputs: MarketInputs, funding: Funding) -> None:
        self._steps, self._pool, self._funding = inputs.steps, inputs.pool, funding
        self._spend = as_money(inputs.clients.spend)
        self._lease_terms = as_money(inputs.pool.lease_multiple), as_money(inputs.pool.lease_floor)
        self._engine = simpy.Environment()
        self._ledger = Ledger(Pool("leased", inputs.pool.leased, "nodes"), salt=0)
        self._bank_accounts: defaultdict[int, BankAccount] = defaultdict(self._open_account)
        self._bids: dict[MarketJob, Decimal] = {}
        self._leases: dict[MarketJob, Decimal] = {}
        self._trace = Trace()

    def run(self, jobs: Sequence[MarketJob]) -> Trace:
        self._engine.process(self._arrive(jobs))
        self._engine.run(self._engine.process(self._observe()))
        return self._trace

    def _open_account(self) -> BankAccount:
        bank_account = BankAccount()
        bank_account.catch_up(self._funding, _START)
        return bank_account

    def _arrive(self, jobs: Sequence[MarketJob]) -> ProcessGenerator:
        for job in jobs:
            yield self._engine.timeout(job.step - self._engine.now)
            self._engine.process(self._buy(job))

    def _buy(self, job: MarketJob) -> ProcessGenerator:
        self._bank_accounts[job.client].catch_up(self._funding, _time_of(job.step))
        budget = self._bank_accounts[job.client].available * self._spend
        _, price = self._prices()
        cost = price * job.nodes * job.steps
        if job.prefers_lease and cost <= budget and self._book(job):
            self._trace.leases += 1
            yield from self._hold(job, self._leases, price, cost)
            self._ledger.remove(job.id)
        elif bid := (budget / job.steps).quantize(SMALLEST, ROUND_DOWN):
            self._trace.bids += 1
            yield from self._hold(job, self._bids, bid, bid * job.steps)
        else:
            self._trace.unfunded += 1

    def _book(self, job: MarketJob) -> bool:
        part = Part(
            start=_time_of(job.step),
            end=_time_of(job.step + job.steps),
            intervals=(Interval(timedelta(0), Constant(job.nodes)),),
        )
        if fits := self._ledger.shortfall(part, str(job.client)) is None:
            self._ledger.add(job.id, part, str(job.client))
        return fits

    def _hold(
        self, job: MarketJob, running: dict[MarketJob, Decimal], rate: Decimal, cost: Decimal
    ) -> Iterator[simpy.Event]:
        bank_account = self._bank_accounts[job.client]
        bank_account.available -= cost
        bank_account.spent(cost, str(job.id), self._funding, _time_of(job.step))
        running[job] = rate
        yield self._engine.timeout(job.steps - _JUST_BEFORE)
        del running[job]

    def _prices(self) -> tuple[Decimal, Decimal]:
        auction = mean_price(sum(self._bids.values(), Decimal(0)), self._pool.auctioned)
        return auction, lease_price(auction, *self._lease_terms)

    def _observe(self) -> ProcessGenerator:
        trace = self._trace
        for step in range(self._steps):
            yield self._engine.timeout(step + _MIDDLE - self._engine.now)
            auction, lease = self._prices()
            trace.auction_prices.append(float(auction))
            trace.lease_prices.append(float(lease))
            if self._bids:
                got = (
                    min(float(share) * self._pool.auctioned / job.nodes, 1)
                    for job, share in shares(self._bids).items()
                )
                trace.auction_shares.append(sum(got) / len(self._bids))
            if self._leases:
                # Counted apart from the ledger, so that it shows if the ledger sells too much.
                nodes = sum(job.nodes for job in self._leases)
                trace.lease_shares.append(min(self._pool.leased / nodes, 1))
                paid = sum(price * job.nodes for job, price in self._leases.items())
                trace.lease_prices_paid.append(float(paid) / nodes)


def _time_of(step: int) -> datetime:
    return _START + step * STEP
