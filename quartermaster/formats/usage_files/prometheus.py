"""Read the JSON answer to a Prometheus range query."""

import json
import re
from typing import Any

import numpy as np

from quartermaster.formats.usage_files import sources
from quartermaster.formats.usage_files.grid import FileSeries
from quartermaster.formats.usage_files.numbers import check_amounts
from quartermaster.formats.usage_files.sources import Source, natural_order
from quartermaster.formats.usage_files.timestamps import epoch_instant
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import to_time
from quartermaster.model.time.text import format_time

_OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["}]')
_ADVICE = "Save the answer of /api/v1/query_range as it comes."


def recognises(source: Source) -> bool:
    return bool(_OPENING.match(source.data))


def read(source: Source) -> list[FileSeries]:
    path = source.path
    # A sample has two commas, and a series two braces.
    sources.check_cells(source.data.count(b",") // 2, f"{path} has about")
    sources.check_names(source.data.count(b"{") // 2 - 1, f"{path} has")
    text = "".join(source.text())
    source.close()
    try:
        # The hook packs each series as it is parsed, which takes a tenth of the memory.
        answer = json.loads(text, object_hook=lambda item: _packed(item, source))
    except json.JSONDecodeError as cause:
        raise source.fault(cause.lineno, f"the JSON is broken ({cause.msg}). {_ADVICE}") from None
    except (RecursionError, ValueError):
        raise InvalidRequest(f"{path} is not JSON that Prometheus writes. {_ADVICE}") from None
    series = sorted(_results(answer, source), key=lambda one: natural_order(one.name))
    for one in series:
        if not one.name.isprintable():
            raise InvalidRequest(
                f"{path}: the label {one.name!r:.80} is not one line of text. Drop it."
            )
    return series


def _results(answer: object, source: Source) -> list[FileSeries]:
    """Find the series in the whole answer, or in a part of it that jq has picked out."""
    if isinstance(answer, dict):
        if answer.get("status") == "error":
            raise InvalidRequest(
                f"{source.path} holds an error from Prometheus: {answer.get('error')!r:.300}. "
                "Mend the query and save it again."
            )
        if warnings := answer.get("warnings"):
            source.reading.note(f"{source.path} has warnings from Prometheus: {warnings!r:.300}")
        answer = answer.get("data", answer)
    if isinstance(answer, dict):
        answer = answer.get("result")
    if not isinstance(answer, list) or not all(isinstance(one, FileSeries) for one in answer):
        raise InvalidRequest(f"{source.path} holds no series of values over time. {_ADVICE}")
    return answer


def _packed(item: dict[str, Any], source: Source) -> object:
    labels, pairs = item.get("metric"), item.get("values")
    if not isinstance(labels, dict) or not isinstance(pairs, list):
        return item
    place = f"{source.path}, series {_name(labels)!r:.200}"
    try:
        instants = np.array([epoch_instant(float(time)) for time, _ in pairs], dtype=np.int64)
        values = np.array([float("nan" if value is None else value) for _, value in pairs])
    except (TypeError, ValueError, OverflowError):
        raise InvalidRequest(
            f'{place}: each sample must be like [1706691600, "1.5"]. {_ADVICE}'
        ) from None
    check_amounts(
        values,
        lambda index, problem: InvalidRequest(
            f"{place} at {format_time(to_time(instants[index]))}: {problem}"
        ),
    )
    rises = np.diff(values)
    # A counter falls only when its process restarts.
    counts = len(rises) > 1 and (rises > 0).any() and (rises < 0).mean() < 0.05
    if counts and str(labels.get("__name__")).endswith("_total"):
        raise InvalidRequest(
            f"{place} is a counter, which adds up all use so far. Query its rate, as in "
            "rate(NAME[5m])."
        )
    name, anonymous = _name(labels) or source.path.stem, labels.keys() <= {"__name__"}
    return FileSeries(name, source.path, instants, values, anonymous=anonymous)


def _name(labels: dict[str, str]) -> str:
    """Name a series by its own labels alone, so that it has the same name in every file."""
    others = {label: value for label, value in sorted(labels.items()) if label != "__name__"}
    if len(others) == 1 and len(labels) == 1:
        return str(*others.values())
    pairs = ",".join(f"{label}={json.dumps(value, default=str)}" for label, value in others.items())
    return f"{labels.get('__name__', '')}{pairs and f'{{{pairs}}}'}"
