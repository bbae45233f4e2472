"""Read real jobs from sacct output or the Parallel Workloads Archive's Standard Workload Format."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from quartermaster.formats.usage_files import sacct, swf
from quartermaster.formats.usage_files.job_rows import JobTable
from quartermaster.formats.usage_files.sources import ReadContext, Source
from quartermaster.formats.usage_files.tables import Table, find_table
from quartermaster.formats.usage_files.timestamps import Timestamps
from quartermaster.model.errors import InvalidRequest
from quartermaster.simulation.grid.workloads import MOST_JOBS, GridJob

_HEAD_BYTES = 2**16
# A line that is no comment of the Standard Workload Format, and names a job and its start.
_SACCT_HEADER = re.compile(rb"(?im)^(?!(\xef\xbb\xbf)?[ \t]*;)(?=.*job[ _]?id).*\b(start|state)\b")


def read_trace(path: Path, reading: ReadContext, by_user: bool) -> list[GridJob]:
    """Return the jobs that ran, in order of submission, the first at time zero."""
    source = Source.open(path, reading, 0, 1)
    if _SACCT_HEADER.search(source.data[:_HEAD_BYTES]):
        found = _EndedJobs(by_user=by_user, nodes=False).read(JobTable.of(find_table(source)))
    else:
        found = (
            GridJob(job.submitted, job.consumer, job.length, job.cpus) if job else None
            for job in swf.read_jobs(source, by_user)
        )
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
        self._join_pieces()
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
            if job := self._jobs.pop(sacct.job_key(table, line, id, fields, began), None):
                time = timestamps.instants_of(cells[columns[0]], line)[0]
                ran = not job.running and job.end > job.start and job.amount > 0
                yield (
                    GridJob(time, job.owner, job.end - job.start, int(job.amount)) if ran else None
                )
