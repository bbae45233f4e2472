"""Read job logs in the Parallel Workloads Archive's Standard Workload Format (SWF)."""

import io
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from quartermaster.formats.usage_files.sources import Source
from quartermaster.model.time.instants import SECOND

_FIELDS = 18
# Counted from 1, as in the format.
_COLUMNS = {
    2: "submit time",
    3: "wait time",
    4: "run time",
    5: "allocated processors",
    8: "requested processors",
    11: "status",
    12: "user",
    13: "group",
}
_UNKNOWN = -1
# The stretches of a job that was swapped out, which also has a line for the whole.
_PARTIAL = (2, 3, 4)
# Room for seconds since 1970.
_LARGEST = 1e10
_HEAD_BYTES = 2**18
# A job's number is shorter than a time in a table of samples, which may have as many columns.
_JOB = re.compile(r"\s*\d{1,7}(\.0*)?(\s+[-\u2212]?[\d.,]+){17}(\s|$)")
_START = re.compile(r"(?im)^\W*UnixStartTime\s*:\s*(\d{1,10})\b")
# 2001-01-01, a Monday.
_ASSUMED_START = 978_307_200 * SECOND
_LONGEST_LOG = 500_000_000 * SECOND


class LoggedJob(NamedTuple):
    number: str
    # From the start of the log.
    submitted: int
    wait: int
    length: int
    cpus: int
    consumer: str


def _head(source: Source) -> list[str]:
    return source.data[:_HEAD_BYTES].decode("utf-8-sig", "replace").splitlines()


def recognises(source: Source) -> bool:
    head = _head(source)
    first = next((text for text in head if text.strip()[:1] not in ("", ";", "#")), "")
    return bool(_JOB.match(first) or any(map(_START.match, head)))


def start_of(source: Source, first: LoggedJob) -> int:
    """Return the instant from which the log counts its seconds."""
    if first.submitted > _LONGEST_LOG:
        return 0
    starts = {int(stated) for stated in _START.findall("\n".join(_head(source)))}
    if len(starts) > 1:
        raise source.fault(1, "there are several UnixStartTime lines. Keep each log in its file.")
    if starts:
        return starts.pop() * SECOND
    source.reading.note(
        f"{source.path} does not say when it starts, so Monday 2001-01-01 00:00 UTC is assumed. "
        'For the right hours and days, add the line "; UnixStartTime: SECONDS".'
    )
    return _ASSUMED_START


def read_jobs(source: Source, by_user: bool) -> Iterator[LoggedJob | None]:
    """Yield the jobs, with None for one that never ran or lacks a time or size."""
    for line, fields in _records(source):
        submit, wait, run, allocated, requested, status, user, group = (
            _number(source, line, nth, fields[nth - 1]) for nth in _COLUMNS
        )
        if status in _PARTIAL:
            continue
        cpus = allocated if allocated > 0 else requested
        kind, owner = ("user", user) if by_user else ("group", group)
        consumer = "unknown" if owner == _UNKNOWN else f"{kind}{owner:.0f}"
        submitted, waited, length = (round(time * SECOND) for time in (submit, max(wait, 0), run))
        ran = submit >= 0 and length > 0 and cpus > 0
        yield LoggedJob(fields[0], submitted, waited, length, int(cpus), consumer) if ran else None


def _records(source: Source) -> Iterator[tuple[int, list[str]]]:
    # Jobs are ASCII, so a header in another encoding does no harm.
    lines = io.TextIOWrapper(io.BytesIO(source.data), encoding="utf-8-sig", errors="replace")
    width = 0
    for line, text in enumerate(lines, 1):
        if "\0" in text:
            raise source.fault(line, "this is not UTF-8 text. Save the file as UTF-8.")
        # Joined files have a mark at each seam, and DOS leaves one at the end.
        fields = text.partition(";")[0].partition("#")[0].strip("\ufeff\x1a").split()
        if not fields:
            continue
        # Some tools add fields of their own, but then to every job.
        width = width or max(len(fields), _FIELDS)
        if len(fields) != width:
            raise source.fault(
                line,
                f"a job has {width} fields with spaces between, and {text.strip()!r:.60} has "
                f"{len(fields)}. In the Standard Workload Format, write -1 for what is unknown, "
                "and start any other line with a semicolon. sacct output needs its header.",
            )
        yield line, fields


def _number(source: Source, line: int, nth: int, text: str) -> float:
    try:
        number = float(text.replace("\u2212", "-"))
    except ValueError:
        number = math.nan
    # Archived logs have a few negative waits, from clocks that disagreed.
    if _COLUMNS[nth] == "wait time" and number < 0:
        return _UNKNOWN
    is_time = _COLUMNS[nth].endswith("time")
    if number == _UNKNOWN or (0 <= number <= _LARGEST and (is_time or number.is_integer())):
        return number
    raise source.fault(
        line,
        f"field {nth} ({_COLUMNS[nth]}) is {text!r:.40}. Write "
        f"{'seconds, like 3600 or 0.5' if is_time else 'a whole number, like 1024'}, "
        "or -1 if it is unknown.",
    )
