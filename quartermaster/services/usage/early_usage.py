"""Usage from before a part's start, which the operator reports so that a pool starts calibrated."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, LAST_INSTANT, NEVER, WEEK, to_instant, to_time
from quartermaster.planner.bursts.declaration import Declaration
from quartermaster.services.usage.past_parts import PastPart
from quartermaster.store.database import Repositories
from quartermaster.store.delivery.report import booked_agreements
from quartermaster.store.usage.series import SeriesKey


def first_start(versions: Sequence[Agreement], key: SeriesKey) -> int:
    """Return when a part began in a pool, or will, through all of its agreement's versions."""
    return min(
        to_instant(max(part.start, version.agreed_at))
        for version in versions
        for part in version.parts
        if (part.name, part.pool) == (key.part, key.pool)
    )


def parts_before_start(
    records: Repositories, pool: Pool, since: int, now: datetime
) -> list[PastPart]:
    """Return the live parts that start after `since`, as if they had run from then to their start.

    Each has the highest level of its first week, by which a tenant's use is split among its parts.
    """
    found = []
    for versions, _ in booked_agreements(records.connection, now, to_time(LAST_INSTANT)):
        agreement = versions[-1]
        for part in () if agreement.bid else agreement.parts:
            key = SeriesKey(agreement.key, part.name, pool.name)
            if part.pool == pool.name and since < (start := first_start(versions, key)):
                declaration = Declaration.of(versions, part.name, pool)
                edges = declaration.edges(start, start + WEEK)[:-1].tolist()
                level = max(
                    (declaration.level_at(edge)[0] for edge in edges),
                    key=lambda each: each.floor + each.layers.tops.max(initial=0),
                )
                span = np.array([since]), np.array([start])
                found.append(PastPart(agreement, versions, NEVER, key, declaration, *span, [level]))
    return found


def earliest_parts(waiting: Sequence[PastPart], running: Sequence[PastPart]) -> list[PastPart]:
    """Of one name's parts before their start, return those that its earlier use belongs to.

    A part that joins others a day or more later adds new demand, which has no history.
    """
    starts = {part: first_start(part.versions, part.series) for part in (*waiting, *running)}
    return [part for part in waiting if starts[part] < min(starts.values()) + DAY]
