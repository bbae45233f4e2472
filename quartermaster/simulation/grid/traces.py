"""Read real jobs from sacct output or the Parallel Workloads Archive's Standard Workload Format."""

import io
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from quartermaster.formats.usage_files import sacct
from quartermaster.formats.usage_files.sources import ReadContext, Source
from quartermaster.formats.usage_files.tables import Table, find_table
from quartermaster.formats.usage_files.timestamps import Timestamps
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import SECOND
from quartermaster.simulation.grid.workloads import MOST_JOBS, GridJob

_SWF_FIELDS = 18
# Counted from 1, as in the format.
_SWF_COLUMNS = {
    2: "submit time",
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
_HEAD_BYTES = 2**16
# A line that is no comment of the Standard Workload Format, and names a job and its start.
_SACCT_HEADER = re.compile(rb"(?im)^(?!(\xef\xbb\xbf)?[ \t]*;)(?=.*job[ _]?id).*\b(start|state)\b")


def read_trace(path: Path, reading: ReadContext, by_user: bool) -> list[GridJob]:
    """Return the jobs that ran, in order of submission, the first at time zero."""
    source = Source.open(path, reading, 0, 1)
    if _SACCT_HEADER.search(source.data[:_HEAD_BYTES]):
        found = _EndedJobs(by_user=by_user, nodes=False).read(find_table(source))
    else:
        found = _read_swf(source, by_user)
    records = list(islice(found, MOST_JOBS + 1))
    if len(records) > MOST_JOBS:
        raise InvalidRequest(
            f"{path} has more than {MOST_JOBS:,} jobs, which is the limit. Use a part of it."
        )
    if not (jobs := sorted(filter(None, records))):
        raise InvalidRequest(
            f"{path} has no job that ran. Give a log in the Standard Workload Format, or from "
            "sacct --allusers --parsable2 --format=JobID,Account,User,Submit,Start,End,AllocCPUS"
        )
    if left_out := len(records) - len(jobs):
        reading.note(
            f"Left out of {path}: {left_out:,} of {len(records):,} jobs, which never ran, "
            "have not ended, or lack a time or a size."
        )
    return [job._replace(submitted=job.submitted - jobs[0].submitted) for job in jobs]


class _EndedJobs(sacct.JobRecords):
    def read(self, table: Table) -> Iterator[GridJob | None]:
        """Yield the jobs of sacct output, with None for one that never ran or has not ended."""
        self.add(table)
        keys = table.keys
        if "submit" not in keys:
            table.source.reading.note(
                f"{table.source.path} has no Submit column, so its jobs arrive when they started."
            )
        columns = [keys.index(key) for key in ("submit", "start") if key in keys]
        timestamps = Timestamps(table, columns)
        for line, cells in table.rows():
            fields = dict(zip(keys, map(str.strip, cells), strict=True))
            if "." in (id := fields.get("jobid", fields.get("jobidraw", ""))):
                continue
            if not any(map(str.isdigit, fields["start"])):
                yield None
                continue
            began = timestamps.instants_of(fields["start"], line)[0]
            # A job that stands in the file twice is kept once, and so given once.
            if job := self._jobs.pop(f"{fields.get('cluster')} {id or line} {began}", None):
                time = timestamps.instants_of(cells[columns[0]], line)[0]
                ran = not job.running and job.end > job.start and job.amount > 0
                yield (
                    GridJob(time, job.owner, job.end - job.start, int(job.amount)) if ran else None
                )


def _read_swf(source: Source, by_user: bool) -> Iterator[GridJob | None]:
    """Yield the jobs of an SWF log, with None for one that never ran or lacks a time or size."""
    for line, fields in _records(source):
        submit, run, allocated, requested, status, user, group = (
            _number(source, line, nth, fields[nth - 1]) for nth in _SWF_COLUMNS
        )
        if status in _PARTIAL:
            continue
        cpus, length = allocated if allocated > 0 else requested, round(run * SECOND)
        kind, owner = ("user", user) if by_user else ("group", group)
        consumer = "unknown" if owner == _UNKNOWN else f"{kind}{owner:.0f}"
        ran = submit >= 0 and length > 0 and cpus > 0
        yield GridJob(round(submit * SECOND), consumer, length, int(cpus)) if ran else None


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
        width = width or max(len(fields), _SWF_FIELDS)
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
    is_time = _SWF_COLUMNS[nth].endswith("time")
    if number == _UNKNOWN or (0 <= number <= _LARGEST and (is_time or number.is_integer())):
        return number
    raise source.fault(
        line,
        f"field {nth} ({_SWF_COLUMNS[nth]}) is {text!r:.40}. Write "
        f"{'seconds, like 3600 or 0.5' if is_time else 'a whole number, like 1024'}, "
        "or -1 if it is unknown.",
    )
