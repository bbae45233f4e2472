"""Bring one part's burst up to now: spend its allowance, and price its best effort."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np

from quartermaster.market.pricing import billed_amount
from quartermaster.model import limits
from quartermaster.model.delivery.bursts import ALLOWANCE_WINDOW, AllowanceLeft, BurstState
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.time.instants import MICROSECOND, NEVER, SECOND
from quartermaster.planner.bursts.allowance import AllowanceStatus, BurstAllowance
from quartermaster.planner.bursts.declaration import Declaration
from quartermaster.planner.bursts.protection import merged

_WINDOW = ALLOWANCE_WINDOW // MICROSECOND
# A distribution can have hundreds of layers. This many stand for them.
_SLICES, _SHOWN = 4, 6
# In unit-seconds.
_UNPAID_ROUNDING = 0.01


@dataclass
class BurstAccount:
    """A state that is being changed, with what its part declared since it was last accounted."""

    state: BurstState
    # From each instant on, the declaration as it was then known. The first holds from before.
    history: Sequence[tuple[int, Declaration]]
    # The pool's, which the price depends on.
    assurance: float
    # What the time that was accounted has brought: best effort as (amount, start, end),
    best_effort: list[tuple[float, int, int]] = field(default_factory=list)
    # allowance that a change or an end has left unearned, in unit-seconds,
    overdraft: float = 0
    # and the instant at which its shortfall ended by itself.
    owed_until: int = NEVER

    @property
    def allowance(self) -> BurstAllowance:
        return BurstAllowance(self.history[-1][1], self.state.buckets)

    def advance(self, until: int, measured: float) -> None:
        """Account for the time up to `until`, in which this much was measured."""
        state = self.state
        wanted = max(measured, state.acquired)
        burst, served = max(wanted, state.refused), min(state.served, wanted)
        for nth, end in enumerate([*(since for since, _ in self.history[1:]), NEVER]):
            allowance = BurstAllowance(self.history[nth][1], state.buckets)
            last = min(end, until, state.period_end if burst else 0)
            state.unpaid -= self._billed(allowance.declaration, state.at, min(end, until))
            for start, stop, status in allowance.spend(state.at, last, 0, burst):
                layers = status.level.layers
                beyond = min(served, layers.height_of(len(layers.tops))) - status.height
                if round_amount(beyond) > 0:
                    self.best_effort.append((beyond, start, stop))
                state.unpaid += min(served, status.height) * (stop - start) / SECOND
                if status.height <= state.granted:
                    self.owed_until = min(self.owed_until, start)
            if end > until:
                break
            if end >= state.at:
                state.at = end
                following = BurstAllowance(self.history[nth + 1][1], state.buckets)
                self.overdraft += following.take_overdraft(end)
        self.owed_until = min(self.owed_until, state.period_end)
        state.at = max(state.at, until)

    def credit_recent_past(self) -> None:
        """Count what a part has paid for before it had a state."""
        at = self.state.at
        self.state.unpaid -= self._billed(self.history[0][1], at - _WINDOW, at)

    def charge_unpaid(self, ended: int) -> None:
        """Make best effort of the assured bursts that an ended agreement's price has not covered.

        Otherwise a tenant could burst at once and cancel, for a fraction of the pool's price.
        """
        if (unpaid := self.state.unpaid) > _UNPAID_ROUNDING:
            # Dated at the end, so that it changes no earlier day's bill.
            seconds = math.ceil(unpaid / limits.VALUE)
            self.best_effort.append((unpaid / seconds, ended - seconds * SECOND, ended))
        self.state.unpaid = 0

    def _billed(self, declaration: Declaration, start: int, end: int) -> float:
        """Return the unit-seconds above the floor that the part's price covers in a span."""
        return sum(
            billed_amount(*layers.points, self.assurance) * seconds
            for layers, seconds in declaration.layers_in(start, end)
        )

    def status(self) -> AllowanceStatus:
        """Return the allowance at the instant up to which the state is accounted."""
        state, allowance = self.state, self.allowance
        floor = allowance.declaration.level_at(state.at)[0].floor
        return allowance.status(state.at, floor + max(state.wanted, state.refused))

    def protected(self, status: AllowanceStatus) -> list[tuple[int, float]]:
        """Return until when each slice of the assured burst that it holds could go on."""
        state, layers = self.state, status.level.layers
        held = min(state.served, state.granted, state.assured)
        count = layers.reached_by(held)
        declaration, ahead = self.allowance.declaration, state.at + _WINDOW
        refills = count and declaration.seconds_in(layers.key, ahead, ahead + _WINDOW) > 0
        seconds = status.left[:count] / (1 - layers.shares[:count] * (1 - 1e-9) * refills)
        lasting = np.minimum.accumulate(np.minimum(seconds * SECOND, _WINDOW))
        widths = np.diff(np.minimum(layers.tops[:count], held), prepend=0)
        ends = (max(state.at + int(length), state.reclaim_at or 0) for length in lasting)
        slices = [(min(e, state.period_end), w) for e, w in zip(ends, widths.tolist(), strict=True)]
        return merged(slices, _SLICES)


def allowance_left(status: AllowanceStatus) -> Iterator[AllowanceLeft]:
    """Yield how long a few amounts are still assured, ascending, with the peak last."""
    level, count = status.level, len(status.left)
    lasting = np.minimum.accumulate(status.left) * (np.arange(count) < status.assured)
    for nth in np.unique(np.linspace(0, count - 1, min(count, _SHOWN)).round().astype(int)):
        amount = round_amount(level.floor + float(level.layers.tops[nth]))
        yield AllowanceLeft(amount, timedelta(seconds=max(int(lasting[nth] + 1e-3), 0)))
