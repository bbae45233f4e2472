"""What a self-service back end must keep free for bursts."""

import math

import numpy as np

from quartermaster.model.delivery.bursts import (
    Headroom,
)
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.time.instants import to_time
from quartermaster.services.delivery.bursts.step import DELAY, BurstStep


def needed_headroom(step: BurstStep) -> list[Headroom]:
    """Return what the assurance needs above the floors, and now also the widest burst."""
    states = [state for key, state in step.states.items() if key in step.running]
    if not (states or isinstance(step.setup, SlurmSetup)):
        return []
    totals, soon = step.totals, step.now + step.grace + DELAY
    assured = math.fsum(min(state.granted, state.assured) for state in states)
    lent = math.fsum(state.granted for state in states) - assured
    starts = np.union1d(totals.starts, [soon] if soon < totals.end else totals.starts)
    at = totals.starts.searchsorted(starts, "right") - 1
    least = max([assured, *(state.assured for state in states)]) * (starts < soon)
    amounts = np.maximum(totals.needs[at] - totals.floors[at], least) + lent * (starts < soon)
    amounts = np.minimum(amounts, step.pool.capacity - totals.floors[at])
    # What was acquired is in its own allotment.
    amounts -= math.fsum(min(state.acquired, state.granted) for state in states)
    amounts = np.maximum(amounts, 0).round(9)
    differs = np.diff(amounts, prepend=-1) != 0
    times = [*map(to_time, starts[differs]), to_time(totals.end)]
    return list(map(Headroom, times, times[1:], amounts[differs].tolist()))
