"""Record the time in which all of a pool's demand was known, and what was measured in it."""

import math
from collections.abc import Mapping

from quartermaster.model.delivery.bursts import (
    PartKey,
    Reading,
)
from quartermaster.services.delivery.bursts.step import DELAY, SAMPLE_EVERY, BurstStep
from quartermaster.services.delivery.running_parts import RunningPart


def note_measured_time(step: BurstStep) -> None:
    measurement, shared, now = step.measurement, step.shared, step.now
    readings = measurement.readings if measurement else None
    if measurement is None and step.has_source:
        return
    stated = {key for key, state in step.states.items() if state.is_stated}
    uncertain = {key for key, part in step.running.items() if part.width}
    if not step.has_source:
        is_whole = bool(uncertain) and uncertain <= stated
        end = now if is_whole or not uncertain else None
    elif measurement and readings is not None:
        is_whole = measurement.from_back_end or uncertain <= {*readings, *stated}
        end = now if step.is_unbroken else None
        slot = now // SAMPLE_EVERY
        step.changes.samples = {
            key: sample
            for key, reading in readings.items()
            if (part := step.running.get(key))
            if step.view.sampled.get(key) != (slot, sample := _sample(reading, part))
        }
    else:
        is_whole, end = False, step.view.measured_at if step.is_unbroken else None
    since = shared.measured_since
    if since is not None and end is not None:
        step.changes.span = since, end
    if since is None or end is None or not is_whole:
        shared.measured_since = now if is_whole else None
    if readings is not None or is_whole:
        shared.seen_at, shared.used = now, _used(step, readings or {})
    is_due = shared.seen_at - step.seen_at >= DELAY
    step.changes.is_needed |= is_due or shared.measured_since != since


def _used(step: BurstStep, readings: Mapping[PartKey, Reading]) -> float:
    def used(key: PartKey, part: RunningPart) -> float:
        if key in readings:
            return readings[key].used
        return part.level.floor + (step.states[key].granted if key in step.states else 0)

    return math.fsum(used(key, part) for key, part in step.running.items())


def _sample(reading: Reading, part: RunningPart) -> Reading:
    """Waiting work counts only up to the peak, or a long queue would read as overuse."""
    return Reading(reading.used, max(min(reading.demand, part.level.peak) - reading.used, 0))
