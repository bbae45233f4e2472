"""A pool's plan and measured demand during a span, as a chart and as tables."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, pairwise

from quartermaster.console.chart_spans import ChartSpan
from quartermaster.console.charts import Chart, Series, Step
from quartermaster.model.pools import Pool
from quartermaster.planner.timeline.outlook import Bucket, worst_of
from quartermaster.services.capacity.past_plan import past_outlook
from quartermaster.services.capacity.pools import outlook
from quartermaster.services.site import Site
from quartermaster.services.usage.measured_demand import MeasuredStep, measured_demand

# Higher peaks run off the top, or they would flatten everything else.
_MOST_CAPACITIES = 3
# Measured demand is drawn finer than the plan.
_SAMPLES_A_STEP = 3


@dataclass(frozen=True)
class Timeline:
    pool: Pool
    span: ChartSpan
    now: datetime
    # The plan up to now, and from now on.
    past: list[Bucket]
    coming: list[Bucket]
    measured: list[MeasuredStep]

    @classmethod
    def read(cls, site: Site, pool: Pool, span: ChartSpan, now: datetime) -> "Timeline":
        times = span.edges()
        samples = [
            start + nth * (end - start) / _SAMPLES_A_STEP
            for start, end in pairwise(times)
            for nth in range(_SAMPLES_A_STEP)
        ]
        coming = outlook(site, pool.name, times, now)
        past = past_outlook(site, pool, times, now)
        measured = measured_demand(site, pool, [*samples, span.end], now)
        return cls(pool, span, now, past, coming, measured)

    @property
    def worst(self) -> Bucket | None:
        """The worst of what is still to come, or else of the past."""
        return worst_of(buckets) if (buckets := self.coming or self.past) else None

    @property
    def short(self) -> list[Bucket]:
        return [each for each in self.coming or self.past if each.short]

    def chart(self, assurance: str) -> Chart:
        capacity, buckets = self.pool.capacity, [*self.past, *self.coming]

        def planned(figure: str) -> list[Step]:
            return [Step(each.start, each.end, getattr(each, figure)) for each in buckets]

        usable = [Step(each.start, each.end, capacity - each.maintenance) for each in buckets]
        if self.measured and not self.past:
            usable.insert(0, Step(self.span.start, self.measured[-1].end, capacity))
        demand = [Step(each.start, each.end, each.demand) for each in self.measured]
        gaps = [Step(start, end, amount is None) for start, end, amount in demand]
        shortfalls = [Step(each.start, each.end, each.is_short) for each in self.measured]
        series = [
            Series("gap", "Not measured", gaps, "hatching", has_amounts=False),
            Series("short", "Someone went short", shortfalls, "marks", has_amounts=False),
            Series("peaks", "Sum of peaks", planned("peaks"), "area"),
            Series("needed", f"Needed at {assurance}", planned("needed"), "area"),
            Series("expected", "Expected demand", planned("expected"), "area"),
            Series("maintenance", "Out of use", planned("maintenance"), "area", capacity),
            Series("short", "Short by", planned("short"), "marks"),
            Series("capacity", "Capacity", usable, is_limit=True),
            Series("measured", "Measured demand", demand),
        ]
        clip = _MOST_CAPACITIES * capacity
        return Chart(self.span, series, self.pool.units, self.now, clip=clip)

    @property
    def rows(self) -> list[Bucket]:
        starts = self.span.edges(self.span.scale.row)
        groups = groupby(self.coming or self.past, lambda each: bisect_right(starts, each.start))
        return [worst_of(list(group)) for _, group in groups]

    @property
    def measured_rows(self) -> list[MeasuredStep]:
        """The highest demand that was measured in each row of the table, if any was."""
        starts, rows = self.span.edges(self.span.scale.row), []
        for nth, group in groupby(self.measured, lambda step: bisect_right(starts, step.start)):
            own = list(group)
            highest = max((step.demand for step in own if step.demand is not None), default=None)
            is_short = any(step.is_short for step in own)
            rows.append(MeasuredStep(starts[nth - 1], starts[nth], highest, is_short))
        return rows if any(row.demand is not None for row in rows) else []
