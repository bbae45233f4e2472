"""Read job records, from Slurm's sacct or an SWF log, as the amount allocated over time."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quartermaster.formats.usage_files import sources, swf
from quartermaster.formats.usage_files.grid import FileSeries
from quartermaster.formats.usage_files.numbers import Floats
from quartermaster.formats.usage_files.sources import ReadContext, Source, natural_order
from quartermaster.formats.usage_files.tables import Table, is_job_heading
from quartermaster.formats.usage_files.timestamps import Timestamps
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import DAY, SECOND, Ints, Span, joined, to_time

# The shortest that keeps a history within the limit on cells is used.
_STEPS = (300 * SECOND, 900 * SECOND, 3600 * SECOND)
_COMMAND = (
    "sacct --allusers --allocations --duplicates --truncate --parsable2 --starttime=DATE "
    "--format=JobID,Account,User,Start,End,AllocCPUS,AllocNodes"
)
_NO_TIME = ("", "unknown", "none", "n/a")
# Slurm shortens 2048 to 2K.
_COUNT = re.compile(r"(\d{1,9}(?:\.\d+)?(?:E\+?0?\d)?)(K?)", re.IGNORECASE)
# A count is whole, so a mark before three digits can only group them.
_GROUPING = re.compile(r"[.,'\s](?=\d{3}\b)")
_ELAPSED = re.compile(r"(?:(\d{1,5})-)?(\d\d?):(\d\d):(\d\d)")


class _Job(NamedTuple):
    owner: str
    start: int
    # For a running job, the last time at which it is known to have run.
    end: int
    running: bool
    amount: float


# A job's ID, its cluster or "", and its start.
_Key = tuple[str, str, int]


def job_key(table: Table, line: int, job_id: str, fields: dict[str, str], start: int) -> _Key:
    return job_id or f"{table.source.path} {line}", fields.get("cluster", ""), start


def recognises(table: Table) -> bool:
    return any(map(is_job_heading, table.headings)) or {"start", "end"} <= set(table.keys)


class JobRecords:
    """Collects the jobs of all files, so that one that is in two exports counts once."""

    def __init__(self, *, by_user: bool, nodes: bool) -> None:
        self._owner_fields = ("User",) if by_user else ("Account", "User")
        self._count_fields = ("AllocNodes", "NNodes") if nodes else ("AllocCPUS", "NCPUS")
        self._tres, self._units = ("node", "nodes") if nodes else ("cpu", "cores")
        self._jobs: dict[_Key, _Job] = {}
        # For each file, the time from its first start to its last end.
        self._covered: dict[Path, Span] = {}
        self._path, self._has_steps = Path(), False
        # Set by `series`: the time that the records cover, and each owner's exact changes in it.
        self.span: Span | None = None
        self.complete: Span = (0, 0)
        self.gaps: list[Span] = []
        self.changes: dict[str, tuple[Ints, Floats]] = {}

    def add(self, table: Table) -> None:
        self._path = table.source.path
        job_id, start, end = (
            _column(table, *fields) for fields in (("JobID", "JobIDRaw"), ("Start",), ("End",))
        )
        owner = _column(table, *self._owner_fields)
        count = _column(table, *self._count_fields, "AllocTRES")
        timestamps = Timestamps(table, [start, end])
        for line, cells in table.rows():
            if line % 10_000 == 0:
                table.source.report(min(line / table.line_count, 1))
            # A step runs within its job's allocation.
            if "." in cells[job_id]:
                self._has_steps = True
                continue
            cells = [cell.strip() for cell in cells]
            fields = dict(zip(table.keys, cells, strict=True))
            if cells[start].lower() in _NO_TIME or fields.get("state", "").upper() == "PENDING":
                continue
            for column in (job_id, owner, count):
                if cells[column].endswith("+"):
                    raise table.source.fault(
                        line, f"sacct cut {cells[column]!r:.80} short. Run it with --parsable2."
                    )
            began = timestamps.instants_of(cells[start], line)[0]
            if running := cells[end].lower() in _NO_TIME:
                ended = began + _elapsed(fields.get("elapsed", ""))
            else:
                first, last = timestamps.instants_of(cells[end], line)
                ended = first if first >= began else last
            if ended < began:
                raise table.source.fault(
                    line, "the job ends before it starts. Check --time-zone, or remove the line."
                )
            amount = self._count(table, line, cells[count], table.keys[count])
            # Slurm keeps its names in lower case.
            name = table.source.name(cells[owner].lower() or "(none)", line)
            job = _Job(name, began, ended, running, amount)
            self._keep(job_key(table, line, cells[job_id], fields, began), job)

    def add_swf(self, source: Source) -> None:
        self._path, origin = source.path, None
        if self._units == "nodes":
            raise InvalidRequest(f"{source.path} counts processors, not nodes. Leave out --nodes.")
        for job in filter(None, swf.read_jobs(source, by_user=True)):
            origin = swf.start_of(source, job) if origin is None else origin
            began = origin + job.submitted + job.wait
            # Every log numbers its jobs from 1.
            key = f"{job.number} {job.consumer} {job.cpus} {job.length} {began}", "", began
            self._keep(key, _Job(job.consumer, began, began + job.length, False, job.cpus))

    def _join_pieces(self) -> None:
        """Count a job once where its records overlap, as --truncate starts it anew in each file."""
        jobs = self._jobs
        repeated = Counter(key[0] for key in jobs)
        latest: dict[tuple[str, str], dict[str, _Key]] = defaultdict(dict)
        for key in sorted((k for k in jobs if repeated[k[0]] > 1), key=lambda k: k[2]):
            job, (job_id, cluster, _) = jobs[key], key
            known = latest[job_id, job.owner]
            # An export without the Cluster column may be of any cluster.
            before = known.get(cluster) or next(
                (one for name, one in known.items() if not (name and cluster)), None
            )
            if before and ((earlier := jobs[before]).running or job.start < earlier.end):
                if job.end <= earlier.end and not job.running:
                    del jobs[key]
                    continue
                if job.amount == earlier.amount:
                    running = job.running and (earlier.running or job.end >= earlier.end)
                    jobs[before] = earlier._replace(end=max(job.end, earlier.end), running=running)
                    del jobs[key]
                    continue
                jobs[before] = earlier._replace(end=job.start, running=False)
            known[cluster] = key

    def _keep(self, key: _Key, job: _Job) -> None:
        first, last = self._covered.get(self._path, (job.start, job.end))
        self._covered[self._path] = min(first, job.start), max(last, job.end)
        earlier = self._jobs.setdefault(key, job)
        if (not job.running, job.end) > (not earlier.running, earlier.end):
            self._jobs[key] = job
        if len(self._jobs) > sources.JOBS:
            raise InvalidRequest(
                f"With {self._path} there are more than {sources.JOBS:,} jobs, which is the limit. "
                "Export a shorter time."
            )

    def _count(self, table: Table, line: int, text: str, key: str) -> float:
        if key == "alloctres":
            listed = re.search(rf"(?:^|,){self._tres}=([^,]*)", text, re.IGNORECASE)
            text = listed[1] if listed else "0"
        if not (match := _COUNT.fullmatch(_GROUPING.sub("", text))):
            raise table.source.fault(
                line, f"{text!r:.80} is not a count of {self._units}. Write a whole number."
            )
        return round(float(match[1]) * (1024 if match[2] else 1))

    def series(self, reading: ReadContext) -> list[FileSeries]:
        self._join_pieces()
        jobs = [job for job in self._jobs.values() if job.running or job.end > job.start]
        if self._has_steps and not self._jobs:
            raise InvalidRequest(
                f"{self._path} lists only job steps, whose JobID has a dot, as in 12.0. "
                f"Run: {_COMMAND}"
            )
        if not jobs:
            return []
        first, last = min(job.start for job in jobs), max(job.end for job in self._jobs.values())
        by_owner = defaultdict(list)
        for job in jobs:
            by_owner[job.owner].append((job.start, last if job.running else job.end, job.amount))
        sources.check_names(len(by_owner), f"{self._path} has")
        cells = {step: (last - first) // step * len(by_owner) for step in _STEPS}
        step = next((step for step in _STEPS if cells[step] <= sources.CELLS), _STEPS[-1])
        if step != _STEPS[0]:
            reading.note(f"These jobs are sampled every {step // SECOND // 60} minutes, to fit.")
        sources.check_cells(
            cells[step],
            f"The jobs in {self._path} run from {to_time(first).date()} to "
            f"{to_time(last).date()}, which makes",
        )
        if any(job.running for job in jobs):
            reading.note("Jobs that were still running count until the last time in the records.")
        instants = np.arange(first + -first % step, last, step)
        runs = ((job.start, last if job.running else job.end) for job in jobs)
        covered = joined([*self._covered.values(), *runs]) if len(self._covered) > 1 else []
        # A shorter time between two files may be a lull between two jobs.
        self.gaps = [(a[1], b[0]) for a, b in pairwise(covered) if b[0] - a[1] >= DAY]
        for start, end in self.gaps:
            instants = instants[(instants < start) | (instants >= end)]
            reading.note(
                f"No file covers {to_time(start).date()} to {to_time(end).date()}, "
                "so that time is left out."
            )
        series, self.span = [], (first, last)
        self.complete = min(last if j.running else j.end for j in jobs), max(j.start for j in jobs)
        for owner in sorted(by_owner, key=natural_order):
            starts, ends, counts = zip(*by_owner[owner], strict=True)
            edges, places = np.unique([first, last, *starts, *ends], return_inverse=True)
            rises = np.bincount(places, [0, 0, *counts, *(-count for count in counts)])
            self.changes[owner] = edges, (amounts := rises.cumsum()[:-1])
            held = amounts[edges.searchsorted(instants, "right") - 1]
            series.append(FileSeries(owner, self._path, instants, held, units=self._units))
        return series


def _column(table: Table, *fields: str) -> int:
    for field in fields:
        if field.lower() in table.keys:
            return table.keys.index(field.lower())
    raise table.source.fault(
        table.header_line, f"this sacct output has no column {fields[0]}. Run: {_COMMAND}"
    )


def _elapsed(text: str) -> int:
    match = _ELAPSED.fullmatch(text)
    days, hours, minutes, seconds = map(int, match.groups("0")) if match else (0, 0, 0, 0)
    return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * SECOND
