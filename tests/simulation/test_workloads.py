import gzip

import pytest

from quartermaster.formats.usage_files.sources import ReadContext
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import SECOND
from quartermaster.simulation.grid.traces import read_trace

SWF = """\
; Version: 2.2
; Note: made from JobID and Start
1 100 10 3600 4 -1 -1 4 7200 -1 1 5 2 -1 1 -1 -1 -1
2 1350 20 200.5 1024 12.25 2048 1024 7200 -1 1 6 2 -1 1 -1 -1 -1
3 1400 -1 -1 -1 -1 -1 2 600 -1 5 7 3 -1 1 -1 -1 -1
4 2500 0 12000 -1 -1 -1 8 36000 -1 0 7 -1 -1 1 -1 -1 -1
4 2500 0 5000 8 -1 -1 8 36000 -1 2 7 -1 -1 1 -1 -1 -1
"""
SWF_JOBS = [(0, "group2", 3600, 4), (1250, "group2", 200.5, 1024), (2400, "unknown", 12000, 8)]
SACCT = """\
JobID|Account|User|Submit|Start|End|AllocCPUS|State
101|physics|ann|2027-01-14T09:00:00|2027-01-14T09:10:00|2027-01-14T10:10:00|4|COMPLETED
101.batch|physics||2027-01-14T09:10:00|2027-01-14T09:10:00|2027-01-14T10:10:00|4|COMPLETED
102_1|biology|bo|2027-01-14T09:30:00|2027-01-14T09:30:05|2027-01-14T09:40:05|2K|FAILED
103|biology|bo|2027-01-14T09:40:00|None|2027-01-14T09:41:00|0|CANCELLED by 1
104|physics|ann|2027-01-15T11:00:00|2027-01-15T11:00:00|Unknown|2|RUNNING
"""
SACCT_JOBS = [(0, "physics", 3600, 4), (1800, "biology", 600, 2048)]


@pytest.fixture
def reading():
    return ReadContext("UTC", None, None, lambda share: None)


@pytest.fixture
def read(tmp_path, reading):
    def read(content, by_user=False):
        path = tmp_path / "jobs"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        jobs = read_trace(path, reading, by_user)
        return [(j.submitted / SECOND, j.consumer, j.length / SECOND, j.cpus) for j in jobs]

    return read


def fixed_width(text):
    header, *rows = ([f"{c:>20}" for c in line.split("|")] for line in text.splitlines())
    return "\n".join(map(" ".join, [header, ["-" * 20] * len(header), *rows]))


@pytest.mark.parametrize(
    "content",
    [
        SWF,
        "\ufeff" + SWF.replace("\n", "\r\n"),
        SWF.replace("\n", "\r"),
        SWF.replace(" ", "\t"),
        SWF.replace(" ", "   ").replace("\n", " \n\n  "),
        SWF.replace("-1\n", "-1 0 gpu:2\n"),
        SWF.replace("-1 ", "-1.0 "),
        "".join(reversed(SWF.splitlines(keepends=True))),
        f"; Installation: Universit\xe9\n{SWF}".encode("latin-1"),
        gzip.compress(SWF.encode(), mtime=0),
    ],
    ids=range(10),
)
def test_swf_gives_the_jobs_that_ran_however_it_is_saved(read, reading, content):
    assert read(content) == SWF_JOBS
    assert "1 of 4 jobs" in reading.notices[0]


@pytest.mark.parametrize(
    "content",
    [
        SACCT,
        "\ufeff" + SACCT.replace("|", ";").replace("\n", "\r\n"),
        f"Jobs in January\n\n{SACCT}",
        SACCT.replace("JobID", "JobIDRaw").replace("\n", "|\n"),
        SACCT + SACCT.splitlines()[1],
        fixed_width(SACCT),
    ],
    ids=range(6),
)
def test_sacct_gives_each_ended_job_once_and_no_steps(read, reading, content):
    assert read(content) == SACCT_JOBS
    assert "2 of 4 jobs" in reading.notices[0]


def test_jobs_can_belong_to_users(read):
    assert [job[1] for job in read(SWF, by_user=True)] == ["user5", "user6", "user7"]
    assert [job[1] for job in read(SACCT, by_user=True)] == ["ann", "bo"]


def test_without_submit_times_jobs_arrive_when_they_started(read, reading):
    assert [job[0] for job in read(SACCT.replace("Submit", "Eligible"))] == [0, 1205]
    assert "no Submit column" in reading.notices[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SWF.replace("200.5", "200,5"), r"line 4: field 4 \(run time\) is '200,5'"),
        (SWF.replace("200.5", "nan"), "line 4: field 4"),
        (SWF.replace("200.5", "-200"), "line 4: field 4"),
        (SWF.replace(" 1024 12", " 1.024 12"), "line 4: field 5 .* a whole number"),
        (SWF.replace("1350", "1 350"), "line 4: a job has 18 fields .* has 19"),
        (SWF[:-20], "line 7: a job has 18 fields"),
        (SWF.encode("utf-16"), "Save the file as UTF-8"),
        ("; Version: 2.2\n", "has no job that ran"),
        (SACCT.partition("\n")[2], "sacct output needs its header"),
        ("JobID|JobName|Account|AllocCPUS|State\n1|x|a|1|FAILED", "no column Start"),
        (SACCT.replace("2027-01-14T09:30:00", "soon"), "line 4: 'SOON' is not a date"),
    ],
    ids=range(11),
)
def test_a_log_that_cannot_be_read_names_the_cause(read, content, message):
    with pytest.raises(InvalidRequest, match=message):
        read(content)
