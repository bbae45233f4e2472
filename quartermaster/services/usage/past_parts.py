"""The leased parts that ran in a pool during a span, with what each had declared."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.delivery.usage_steps import Floats, covered
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import NEVER, Ints, Span, to_instant, to_time
from quartermaster.planner.bursts.declaration import Declaration, DeclaredLevel
from quartermaster.store.database import Repositories
from quartermaster.store.delivery.report import BookedAgreement, booked_agreements
from quartermaster.store.usage.series import SeriesKey


@dataclass(frozen=True, eq=False)
class PastPart:
    agreement: Agreement
    # Those that were agreed by the span's end, and when the agreement was ended, if by then.
    versions: list[Agreement]
    ended: int
    series: SeriesKey
    declaration: Declaration
    # The spans in which it ran, in order, and its level in each.
    starts: Ints
    ends: Ints
    levels: list[DeclaredLevel]

    @property
    def key(self) -> PartKey:
        return PartKey(*self.series[:2])

    @property
    def ran_as_booked(self) -> bool:
        return len(self.versions) == 1 and self.ended == NEVER

    @cached_property
    def floors(self) -> Floats:
        return np.array([level.floor for level in self.levels], float)

    @cached_property
    def widths(self) -> Floats:
        """How far each peak is above its floor."""
        return np.array(
            [each.layers.height_of(len(each.layers.tops)) for each in self.levels], float
        )

    @cached_property
    def running(self) -> list[Span]:
        return covered(self.starts, self.ends)

    @property
    def uncertain(self) -> list[Span]:
        return covered(self.starts[self.widths > 0], self.ends[self.widths > 0])


def past_parts(
    records: Repositories,
    pool: Pool,
    start: int,
    end: int,
    booked: Iterable[BookedAgreement] | None = None,
) -> list[PastPart]:
    """Return the parts by tenant and AgreementId. What is still to come is as booked now."""
    if booked is None:
        booked = booked_agreements(records.connection, to_time(start), to_time(end))
    found = []
    for every, billed in sorted(booked, key=lambda each: _name_of(each.versions[-1])):
        agreement = every[-1]
        first, last = max(start, to_instant(billed.start)), min(end, to_instant(billed.end))
        if agreement.bid or last <= first:
            continue
        versions = [every[0], *(each for each in every[1:] if to_instant(each.agreed_at) < end)]
        names = (p.name for version in versions for p in version.parts if p.pool == pool.name)
        # A short life can be renewed, so only an end that has come cuts the allowance.
        ended = to_instant(billed.end if to_instant(billed.end) <= end else None)
        for name in dict.fromkeys(names):
            declaration = Declaration.of(versions, name, pool, ended)
            edges = declaration.edges(first, last)
            levels = [declaration.level_at(edge)[0] for edge in edges[:-1].tolist()]
            if runs := [n for n, each in enumerate(levels) if each.floor or len(each.layers.tops)]:
                series, held = SeriesKey(agreement.key, name, pool.name), [levels[n] for n in runs]
                spans = edges[runs], edges[1:][runs]
                found.append(
                    PastPart(agreement, versions, ended, series, declaration, *spans, held)
                )
    return found


def _name_of(agreement: Agreement) -> tuple[str, str]:
    return agreement.tenant, agreement.agreement_id
