"""Compiling a pool's forecast need into demands: one weekly calendar for each lead."""

from dataclasses import replace
from datetime import timedelta

from quartermaster.model.agreements.parts import Interval, Part, Recurrence
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.calibration import NeedForecast
from quartermaster.planner.probability.scales import Scale
from quartermaster.planner.timeline.demands import Demand, Role, demands_of

# The first step also holds before the forecast was made, for a server whose clock is behind.
_EARLIER = timedelta(days=366)


def forecast_demands(forecast: NeedForecast, units: str, scale: Scale) -> list[Demand]:
    edges = [forecast.as_of + step.lead for step in forecast.steps[1:]]
    spans = zip([forecast.as_of - _EARLIER, *edges], [*edges, None], strict=True)
    demands = []
    for step, (start, end) in zip(forecast.steps, spans, strict=True):
        intervals = tuple(
            Interval(timedelta(hours=hour), Constant(need))
            for hour, need in enumerate(step.hourly)
            if not hour or need != step.hourly[hour - 1]
        )
        part = Part(
            start=start,
            end=end,
            intervals=intervals,
            recurrence=Recurrence.WEEKLY if len(intervals) > 1 else Recurrence.NONE,
            time_zone=forecast.time_zone,
            partial_first=True,
        )
        demands += demands_of(part, "", units, scale, 1)
    return [replace(demand, role=Role.FORECAST) for demand in demands]
