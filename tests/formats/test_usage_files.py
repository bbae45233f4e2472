import gzip
import json
from datetime import UTC, datetime

import numpy as np
import pytest

from quartermaster.cli.usage_files import UsageReader
from quartermaster.formats.usage_files import read_usage, sources
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import SECOND, to_instant

# 2024-01-13 09:00 UTC
NINE = 1_705_136_400
WIDE = "time,db,web\n2024-01-13T09:00:00Z,1200,1.5\n2024-01-13T09:05:00Z,,0.25\n"
CLEAN = {"db": {0: 1200}, "web": {0: 1.5, 5: 0.25}}
LONG = f"{NINE},web,1.5\n{NINE},db,1200\n{NINE + 300},web,0.25\n"
JOBS = """\
JobID|Account|User|Start|End|AllocCPUS|NNodes|State
1|physics|ann|2024-01-13T09:00:00|2024-01-13T09:10:00|4|1|COMPLETED
1.batch|physics||2024-01-13T09:00:00|2024-01-13T09:10:00|4|1|COMPLETED
2_1|bio|bo|2024-01-13T09:04:00|Unknown|2K|16|RUNNING
3|bio|bo|Unknown|Unknown|8|1|PENDING
4|bio|bo|None|2024-01-13T09:06:00|8|1|CANCELLED by 1000
5+0|physics|bo|2024-01-13T09:04:00|2024-01-13T09:12:00|2|2|FAILED
"""
ALLOCATED = {"bio": {0: 0, 5: 2048, 10: 2048}, "physics": {0: 4, 5: 6, 10: 2}}


@pytest.fixture
def read(tmp_path):
    def read(*contents, **options):
        paths = [tmp_path / f"file{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_usage(paths, **options)

    return read


def by_minute(history):
    minutes = (history.instants / SECOND - NINE) / 60
    return {
        name: {minute: used for minute, used in zip(minutes, column, strict=True) if used >= 0}
        for name, column in zip(history.names, history.usage.T, strict=True)
    }


def matrix(*series):
    result = [{"metric": labels, "values": values} for labels, values in series]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def fixed_width(text):
    header, *rows = (line.split("|") for line in text.splitlines())
    rows = [header, ["-" * 19] * len(header), *rows]
    return "".join("".join(f"{cell:>19} " for cell in row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        WIDE,
        gzip.compress(WIDE.encode(), mtime=0),
        "\ufeff" + WIDE.replace("\n", "\r\n"),
        WIDE.replace("\n", "\r"),
        WIDE.replace(",", "\t"),
        WIDE.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        WIDE.replace("1200", '"1,200"'),
        WIDE.replace(",,", ",N/A,").replace("time", "Time (UTC)"),
        WIDE.replace("time", "Zeitpunkt"),
        WIDE.replace("time", ""),
        WIDE.replace("time", "Date,Time").replace("13T", "13,"),
        "Usage over time\nDate,2024-02-01\n\n" + WIDE.replace("\n", ",,\n,,\n") + "Total,1200,2\n",
        WIDE + WIDE,
        f"db,ts,web,Total,Notes\n,{NINE + 300},0.25,0.25,\n1200,{NINE},1.5,1201.5,seen\n",
        f",time,db,web\n0,{NINE},1200,1.5\n1,{NINE + 300},,0.25\n",
        "time,name,value\n" + LONG,
        "Timestamp,Host_Name,CPU usage\n" + LONG + f"{NINE},WEB ,1.5\n",
        "time,box,busy\n" + LONG,
        matrix(
            ({"vm": "web"}, [[NINE, "1.5"], [NINE + 300, "0.25"]]),
            ({"vm": "db"}, [[NINE, "1200"], [NINE + 300, "NaN"]]),
        ),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, content):
    assert by_minute(read(content)) == CLEAN


@pytest.mark.parametrize(
    "time",
    [
        "2024-01-13 10:00+01:00",
        "2024-01-13 09:00:00 UTC",
        "2024-01-13 10:00:00 GMT+0100",
        "2024/1/13 9:00",
        "13/01/2024 09:00",
        "1/13/24 9:00 am",
        "13.01.2024 09:00:00",
        "13-Jan-2024 09:00",
        "Saturday, January 13th, 2024 at 9:00 AM",
        "Sat Jan 13 09:00:00 UTC 2024",
        "20240113090000",
        "45304.375",
        f"{NINE}.0",
        f"{NINE}000",
        f"{NINE}000000000",
    ],
)
def test_a_time_is_read_in_its_usual_spellings(read, time):
    assert by_minute(read(f'time,a\n"{time}",1\n')) == {"a": {0: 1}}


@pytest.mark.parametrize(("day_first", "month", "day"), [(True, 2, 1), (False, 1, 2)])
def test_an_option_or_a_later_row_settles_the_order_of_a_date(read, day_first, month, day):
    text = "time,a\n01/02/2024,1\n"
    later = "13/02/2024,1\n" if day_first else "02/13/2024,1\n"
    expected = to_instant(datetime(2024, month, day, tzinfo=UTC))
    assert read(text, day_first=day_first).instants[0] == expected
    assert read(text + later).instants[0] == expected


@pytest.mark.parametrize(("comma", "later", "value"), [(True, "0,5", 1.234), (False, "0.5", 1234)])
def test_an_option_or_a_later_row_settles_the_decimal_mark(read, comma, later, value):
    text = f"time;a\n{NINE};1,234\n"
    assert read(text, decimal_comma=comma).usage[0, 0] == value
    assert read(f"{text}{NINE + 300};{later}\n").usage[0, 0] == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,a\n01/02/2024,1\n", "line 2: '01/02/2024'.*--day-first or --month-first"),
        ("time,a\n13/02/2024,1\n02/13/2024,1\n", "line 3: '02/13/2024'.*one order"),
        (f"time;a\n{NINE};1,234\n", "line 2: in 'a', '1,234'.*--decimal-comma"),
        (f"time;a\n{NINE};1.234\n", "line 2: in 'a', '1.234'.*--decimal-point"),
        (f"time;a;b\n{NINE};1,5;2.5\n", "line 2: in 'b', '2.5' does not fit"),
        (WIDE.replace("0.25", "-2"), "line 3: in 'web', -2 cannot be usage"),
        (WIDE.replace("0.25", "1e999"), "line 3: in 'web', inf cannot be usage"),
        (WIDE.replace("1.5", "1_5"), "line 2: in 'web', '1_5' is not an amount"),
        (WIDE.replace("1.5", "1,5"), "line 2: there are 4 cells under 3 headings"),
        (WIDE.replace("1.5", '"1.5'), "line 2: .*quotes"),
        (WIDE.replace("13T09:05", "33T09:05"), "line 3: .* is not a date and time"),
        (WIDE.replace("db", "web"), "line 1: column 3 is headed 'web'"),
        (WIDE.replace("db", "\x1b[0mdb"), "line 1: .*control character"),
        (WIDE.replace("09:05", "09:00"), "'web' has two values .*line 2.*line 3"),
        (f"time,host,user,cpu\n{NINE},a,b,1\n", "'host' and 'user' can both be the name"),
        (LONG, "no header"),
        ("", "no header"),
        ("time,a\n", "no rows"),
        (f"time,a\n{NINE},\n", "no samples"),
        (WIDE.encode("utf-16"), "not UTF-8"),
        (gzip.compress(WIDE.encode(), mtime=0)[:-9], "damaged"),
        ("JobID|Account|AllocCPUS\n1|a|1\n", "no column Start. Run: sacct"),
        (fixed_width(JOBS.replace("physics", "physic+")), "line 3: .*--parsable2"),
        (JOBS.replace("T09:12", "T08:12"), "line 7: the job ends before it starts"),
        (JOBS.replace("|2K|", "|-2|"), "line 4: '-2' is not a count"),
        (matrix(({"vm": "a"}, [[NINE, "+Inf"]])), "'a' at 2024-01-13T09:00:00Z: inf cannot"),
        (matrix(({"vm": "a"}, [[NINE]])), "each sample must be like"),
        (matrix(), "no samples"),
        (matrix()[:-1], "line 1: the JSON is broken"),
        ('{"status": "error", "error": "query timed out"}', "query timed out"),
        ('{"data": {"result": [{"metric": {}, "value": [1, "1"]}]}}', "query_range"),
    ],
)
def test_what_is_wrong_or_in_doubt_is_refused_with_its_place(read, content, message):
    with pytest.raises(InvalidRequest, match=message):
        read(content)


def test_a_missing_file_and_an_empty_folder_are_named(tmp_path):
    with pytest.raises(InvalidRequest, match="gone cannot be read"):
        read_usage([tmp_path / "gone"])
    with pytest.raises(InvalidRequest, match="holds no usage files"):
        read_usage([tmp_path])


@pytest.mark.parametrize("order", [1, -1])
def test_the_hour_that_clocks_repeat_is_read_as_two(read, order):
    rows = [f"2024-10-27 0{hour}:30,{used}\n" for used, hour in enumerate((1, 2, 2, 3))]
    history = read("time,a\n" + "".join(rows[::order]), time_zone="Europe/Berlin")
    assert np.diff(history.instants).tolist() == [3600 * SECOND] * 3
    assert history.totals().tolist() == [0, 1, 2, 3]


def test_a_time_that_clocks_skipped_shows_that_the_zone_is_wrong(read):
    with pytest.raises(InvalidRequest, match=r"line 2: .*skipped.*--time-zone"):
        read("time,a\n2024-03-31 02:30,1\n", time_zone="Europe/Berlin")


def test_machines_that_report_at_different_seconds_share_rows(read):
    rows = (f"{NINE + step + lag},vm{lag},1\n" for step in (0, 300, 600) for lag in (-1, 20, 200))
    assert read("time,name,value\n" + "".join(rows)).totals().tolist() == [3, 3, 3]


def test_files_join_by_name_and_time(read):
    history = read(WIDE, f"time,name,value\n{NINE + 300},web,0.25\n{NINE + 900},web,7\n")
    assert by_minute(history) == {"db": {0: 1200}, "web": {0: 1.5, 5: 0.25, 15: 7}}


def test_spellings_of_a_name_that_look_alike_are_one_name(read):
    history = read(f"time,name,value\n{NINE},caf\xe9,1\n{NINE + 60},Cafe\u0301,2\n")
    assert by_minute(history) == {"caf\xe9": {0: 1, 1: 2}}


def test_what_would_lower_the_totals_unseen_is_noted(read):
    rows = (f"{NINE + 60 * n},1,{'' if n % 5 else 1},\n" for n in range(11))
    notices = []
    assert read("time,a,b,c\n" + "".join(rows), notify=notices.append).names == ("a", "b")
    assert notices == [
        "Left out for having no samples: 'c'.",
        "Sampled less often than the rest, so each sample counts until the next is due: 'b'.",
    ]


@pytest.mark.parametrize("content", [JOBS, JOBS.replace("\n", "|\n"), fixed_width(JOBS)])
def test_sacct_counts_each_started_job_once(read, content):
    history = read(content)
    assert (by_minute(history), history.units) == (ALLOCATED, "cores")


def test_sacct_can_count_nodes_by_user(read):
    history = read(JOBS, by_user=True, nodes=True)
    assert by_minute(history) == {"ann": {0: 1, 5: 1, 10: 0}, "bo": {0: 0, 5: 18, 10: 18}}
    assert history.units == "nodes"


@pytest.mark.parametrize("order", [1, -1])
def test_a_job_in_two_exports_counts_once_until_its_known_end(read, order):
    later = (
        "JobID|Account|Start|End|AllocTRES\n"
        "2_1|Bio|2024-01-13T09:04:00|2024-01-13T09:06:00|billing=1,cpu=2048,node=16\n"
    )
    assert by_minute(read(*[JOBS, later][::order])) == ALLOCATED | {"bio": {0: 0, 5: 2048, 10: 0}}


def test_times_without_an_offset_are_in_the_given_zone_or_noted_as_utc(tmp_path, capsys):
    path = tmp_path / "jobs"
    path.write_text(JOBS)
    local = UsageReader("Europe/Berlin").read([path])
    assert "UTC" not in capsys.readouterr().err
    assert UsageReader().read([path]).instants[0] - local.instants[0] == 3600 * SECOND
    output = capsys.readouterr()
    assert "read as UTC. If they are local, give --time-zone" in output.err
    assert not output.out


def test_a_prometheus_series_is_named_by_its_labels(read):
    labels = {"job": "x", "__name__": "busy", "instance": "a:9100"}
    history = read(matrix((labels, [[NINE, "1"]]), ({}, [[NINE, "2"]])))
    assert history.names == ('busy{instance="a:9100",job="x"}', "file0")


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("FILE_BYTES", 2**20, gzip.compress(bytes(2**21), mtime=0)),
        ("LINE_BYTES", 100, "time" + ",a" * 200),
        ("CELLS", 5, WIDE),
        ("CELLS", 8, "time,name,value\n" + "".join(f"{NINE + n},vm{n},1\n" for n in range(3))),
        ("NAMES", 2, "time,name,value\n" + LONG + f"{NINE},mail,1\n"),
        ("JOBS", 2, JOBS),
        ("CELLS", sources.CELLS, JOBS.replace("2024-01-13T09:12", "9024-01-13T09:12")),
    ],
    ids=["gzip", "line", "rows", "grid", "names", "jobs", "span"],
)
def test_files_past_a_limit_are_refused(read, monkeypatch, limit, value, content):
    monkeypatch.setattr(sources, limit, value)
    with pytest.raises(InvalidRequest, match="the limit"):
        read(content)


def test_the_raw_bitbrains_files_agree_with_the_month_made_from_them(shared):
    shares = []
    raw = read_usage([shared / "traces/raw"], progress=shares.append)
    month = read_usage([shared / "traces/bitbrains-2013-08.csv.gz"])
    assert (raw.names, raw.units, month.usage.shape) == (("1", "42", "250"), "cores", (8640, 500))
    assert not (raw.instants % (300 * SECOND)).any()
    assert (shares, shares[-1]) == (sorted(shares), 1)
    same = month.usage[month.instants.searchsorted(raw.instants)][:, [0, 41, 249]]
    # The month is rounded to 0.01, and puts a sample that is seconds early in the step before.
    assert (abs(raw.usage - same) < 0.0051).mean() > 0.99
