"""An agreement's use against its booking, as a chart for each part."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from flask import request

from quartermaster.console.chart_spans import ChartSpan
from quartermaster.console.charts import Chart, Series, Step
from quartermaster.console.context import page_context
from quartermaster.model.agreements.agreement import Agreement, earliest
from quartermaster.services.usage.part_usage import part_usage

_BEFORE, _AFTER = timedelta(days=5), timedelta(days=2)


def usage_charts(agreement: Agreement) -> list[tuple[str, Chart]]:
    """Return each part's name and chart. There are none before the agreement starts."""
    context = page_context()
    start = min((part.start for part in agreement.parts), default=context.now)
    end = earliest(agreement.end, agreement.termination_time, context.now + _AFTER) or context.now
    if start >= min(end, context.now):
        return []
    usual = ChartSpan.between(max(start, end - _BEFORE - _AFTER), end, context.zone)
    span = usual.as_asked(request.args)
    times, charts = span.edges(), []
    for each in part_usage(context.site, agreement, times, context.now):
        series = [
            Series("peaks", "Booked peak", _steps(times, each.peaks), "area"),
            Series("needed", "Booked floor", _steps(times, each.floors), "area"),
            Series("measured", "Most used", _steps(times, each.used)),
        ]
        certain = each.floors == each.peaks
        drawn = [replace(series[1], label="Booked"), series[2]] if certain else series
        charts.append((each.part, Chart(span, drawn, each.pool.units, context.now)))
    # An empty chart keeps the buttons that lead back.
    if not charts and span != usual:
        return [("", Chart(span, [], "", context.now))]
    return charts


def _steps(times: list[datetime], amounts: list[float | None]) -> list[Step]:
    return [Step(*pair, amount) for pair, amount in zip(pairwise(times), amounts, strict=True)]
