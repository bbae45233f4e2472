"""What each part of an agreement booked and used over time, for charts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import numpy as np

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.usage_steps import Floats
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import Ints, to_instant
from quartermaster.services.site import Site
from quartermaster.services.usage.past_parts import past_parts
from quartermaster.services.usage.stored_usage import usage_of
from quartermaster.store.billing.export import billed_periods, every_pool
from quartermaster.store.delivery.report import BookedAgreement


@dataclass(frozen=True)
class PartUsage:
    """The highest amounts from each time to the next. None where the part has none."""

    part: str
    pool: Pool
    floors: list[float | None]
    peaks: list[float | None]
    used: list[float | None]


def part_usage(
    site: Site, agreement: Agreement, times: Sequence[datetime], now: datetime
) -> list[PartUsage]:
    """Return the parts that run at this site between the first time and the last."""
    edges = np.array([to_instant(time) for time in times])
    first, last, found = int(edges[0]), int(edges[-1]), []
    with site.snapshot() as records:
        lives = list(billed_periods(records.connection, times[0], times[-1], agreement.tenant))
        versions = records.agreements.all_versions(agreement)
        booked = [BookedAgreement(versions, life) for life in lives if life.key == agreement.key]
        names = {p.pool for each in versions for p in each.parts if p.name not in each.sites}
        for name, pool in every_pool(records.connection).items():
            for part in past_parts(records, pool, first, last, booked) if name in names else ():
                steps = usage_of(records, part.series, first, last).steps
                steps = steps.between(first, min(last, to_instant(now)))
                floors, peaks = (
                    _highest(part.starts, part.ends, amounts, edges)
                    for amounts in (part.floors, part.floors + part.widths)
                )
                used = _highest(steps.starts, steps.ends, steps.highest, edges)
                found.append(PartUsage(part.series.part, pool, floors, peaks, used))
    return found


def _highest(starts: Ints, ends: Ints, amounts: Floats, edges: Ints) -> list[float | None]:
    meeting = (
        amounts[ends.searchsorted(opens, "right") : starts.searchsorted(closes)]
        for opens, closes in pairwise(edges)
    )
    return [float(own.max()) if len(own) else None for own in meeting]
