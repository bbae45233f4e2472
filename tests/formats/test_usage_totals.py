"""Files that could be misread give the right total, or a message that names the cause."""

import json

import pytest

from quartermaster.formats.usage_files import read_usage, sources
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import SECOND

NINE = 1_705_136_400
HEADER = "JobID|Account|Start|End|AllocCPUS\n"
HOUR = "2024-01-13T09:00:00|2024-01-13T10:00:00"
SWF = f"""\
; UnixStartTime: {NINE}
1 0 0 600 4 -1 -1 4 7200 -1 1 5 2 -1 1 -1 -1 -1
2 0 300 600 16 -1 -1 16 7200 -1 1 6 2 -1 1 -1 -1 -1
3 10 -1 -1 -1 -1 -1 2 600 -1 5 7 3 -1 1 -1 -1 -1
"""


@pytest.fixture
def read(tmp_path):
    def read(files, **options):
        files = {"usage.csv": files} if isinstance(files, str) else files
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return read_usage([tmp_path / name for name in files], **options)

    return read


def table(headings, *rows, start=0, step=300):
    lines = (f"{NINE + start + step * n};{row}\n" for n, row in enumerate(rows))
    return f"time;{headings}\n" + "".join(lines)


def job(first, last, cpus=64, number=501):
    end = f"2024-01-{last:02}T00:00:00" if last else "Unknown"
    return f"{number}|optics|2024-01-{first:02}T00:00:00|{end}|{cpus}\n"


@pytest.mark.parametrize("heading", ["value", "CPUUtilization", "Auslastung"])
@pytest.mark.parametrize(("lag", "other"), [(0, 50), (120, 50), (0, 30)])
def test_files_with_one_heading_that_overlap_are_different_machines(read, heading, lag, other):
    history = read(
        {
            "web-1.csv": table(heading, *[30] * 4),
            "web-2.csv": table(heading, *[other] * 4, start=lag),
        }
    )
    assert (history.names, history.totals().tolist()) == (("web-1", "web-2"), [30 + other] * 4)


@pytest.mark.parametrize("name", ["{machine}-2024-0{month}.csv", "{month}/{machine}.csv"])
def test_a_machines_files_for_several_periods_are_one_series(read, name):
    files = {
        name.format(machine=machine, month=month): table("cpu", used, used, start=600 * month)
        for month in (1, 2)
        for machine, used in (("a", 1), ("b", 2))
    }
    history = read(files)
    assert (history.names, history.usage.tolist()) == (("a", "b"), [[1, 2]] * 4)


def test_exports_that_repeat_each_other_count_once(read):
    files = {"a.csv": table("value", 1, 2, 3), "b.csv": table("value", 2, 3, 4, start=300)}
    assert read(files).totals().tolist() == [1, 2, 3, 4]
    files["c.csv"] = table("value", 10, 10, 10, 10)
    assert read(files).totals().tolist() == [11, 12, 13, 14]


def test_a_corrected_export_is_not_taken_for_another_machine(read):
    with pytest.raises(InvalidRequest, match="two values"):
        read({"a.csv": table("value", 1, 2, 3, 4), "b.csv": table("value", 1, 2, 3, 5)})


def test_named_machines_that_disagree_between_files_are_refused(read):
    files = {"a": table("web;db", *["30;1"] * 3), "b": table("web;db", *["50;1"] * 3, start=120)}
    with pytest.raises(InvalidRequest, match=r"both have 'web'.*two machines"):
        read(files)


def test_a_machine_that_is_sampled_less_often_is_in_every_total(read):
    history = read({"a": table("a", *[30] * 15, step=60), "b": table("b", 50, 50, 50)})
    assert history.totals().tolist() == [80] * 15


@pytest.mark.parametrize(
    ("headings", "rows"),
    [
        ("web;db", ["1\xa0200,5;3,5", "1\xa0800,0;3,5"]),
        ("web;db", ["1\u202f200,5;3,5", "1\u202f800;3,5"]),
        ("web;db", ["1\u2019200.5;3.5", "1\u2019800;3.5"]),
        ("web;db", ["1.2005 K;3.5", "1.80 K;3.5"]),
        ("user;cpu", ["1200.5;3.5", "1800;3.5"]),
    ],
)
def test_amounts_are_never_taken_for_names(read, headings, rows):
    assert read(table(headings, *rows * 3)).totals().tolist() == [1204, 1803.5] * 3


@pytest.mark.parametrize("cell", ["12 %", "12%", "3 cores", "1.5GiB", "250m", "$3", "<1"])
def test_amounts_with_units_are_refused_rather_than_taken_for_names(read, cell):
    with pytest.raises(InvalidRequest, match="is not an amount"):
        read(table("web;db", *[f"{cell};3"] * 6))


def test_a_word_at_the_top_of_a_column_of_amounts_does_not_make_it_names(read):
    with pytest.raises(InvalidRequest, match="'error' is not an amount"):
        read(table("user;cpu", "error;3", "1.5;3", "2.5;3"))


def test_whole_numbers_are_names_only_where_they_share_times(read):
    rows = "".join(f"{NINE + step},{user},2\n" for step in (0, 300) for user in (1001, 1002))
    assert read("time,user,cpu\n" + rows).names == ("1001", "1002")
    either = table("user;cpu", "12;3", "18;3")
    with pytest.raises(InvalidRequest, match="'user' can be names or amounts"):
        read(either)
    assert read(either, columns=["user", "cpu"]).totals().tolist() == [15, 21]


@pytest.mark.parametrize(
    "headings",
    [
        "cpu;memory",
        "Average;Maximum",
        "CPUUtilization;NetworkIn",
        "web1_cpu;web1_mem",
        "used;free",
        "cpu_mean;cpu_p95",
        "web;web (max)",
        "CPU (%);CPU (cores)",
        "user;idle",
    ],
)
def test_unlike_columns_are_added_only_if_each_is_chosen(read, headings):
    one, other = headings.split(";")
    text = table(headings, "8.5;64", "8.5;64")
    with pytest.raises(InvalidRequest, match="--column") as refusal:
        read(text)
    assert repr(one) in str(refusal.value)
    assert repr(other) in str(refusal.value)
    assert read(text, columns=[other]).totals().tolist() == [64, 64]
    assert read(text, columns=[one, other]).totals().tolist() == [72.5, 72.5]
    assert read(text, added_up=False).names == (one, other)


@pytest.mark.parametrize("headings", ["cpu01;gpu01", "web;storage", "max;ann", "a_cpu;b_cpu"])
def test_machines_and_people_may_be_named_like_measures(read, headings):
    assert read(table(headings, "8;64")).totals().tolist() == [72]


def test_a_column_is_chosen_in_long_files_and_in_each_machines_file(read):
    long = table("host;Average;Maximum", "a;1;2", "b;3;4", step=0)
    with pytest.raises(InvalidRequest, match=r"'Average' and 'Maximum'.*--column"):
        read(long)
    assert read(long, columns=["Maximum"]).totals().tolist() == [6]
    assert read(long, columns=["Maximum", "b"]).totals().tolist() == [4]
    with pytest.raises(InvalidRequest, match="'cpu', 'memory'"):
        read(table("metric;value", "cpu;8", "memory;64", step=0))
    files = {"a": table("cpu;memory", "1;9", "2;9"), "b": table("cpu;memory", "3;9", "4;9")}
    assert read(files, columns=["cpu"]).totals().tolist() == [4, 6]


def test_grafanas_undefined_is_a_gap(read):
    history = read(table("north;south", "undefined;2", "3.5;2", "3.5;undefined"))
    assert history.totals().tolist() == [2, 5.5, 3.5]


def test_a_prometheus_counter_is_refused(read):
    values = [[NINE + 300 * n, str(1000 + n)] for n in range(4)]
    with pytest.raises(InvalidRequest, match=r"counter.*rate"):
        read(json.dumps([{"metric": {"__name__": "cpu_seconds_total"}, "values": values}]))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("pieces", "by_day"),
    [
        ([job(1, 3), job(2, 4)], [64, 64, 64]),
        ([job(1, 4), job(2, 3)], [64, 64, 64]),
        ([job(1, None), job(2, 4)], [64, 64, 64]),
        ([job(1, 3), job(2, 4, cpus=32)], [64, 32, 32]),
        ([job(1, 3), job(2, 4, number=502)], [64, 128, 64]),
        ([job(1, 2) + job(3, 4), job(3, 4)], [64, 0, 64]),
    ],
)
def test_a_job_that_exports_have_truncated_counts_once(read, pieces, by_day, order):
    history = read({f"{n}.txt": HEADER + piece for n, piece in enumerate(pieces[::order])})
    assert history.totals()[::288].tolist() == by_day


def test_time_between_two_exports_is_not_idle(read):
    history = read({"a": HEADER + job(1, 2), "b": HEADER + job(9, 10, number=502)})
    assert history.totals().tolist() == [64] * 2 * 288


def test_a_long_log_is_sampled_less_often_to_fit(read, monkeypatch):
    monkeypatch.setattr(sources, "CELLS", 100)
    assert read(HEADER + job(1, 2)).totals().tolist() == [64] * 96


@pytest.mark.parametrize("end", ["\n", "|\n"])
@pytest.mark.parametrize(
    ("fields", "row"),
    [
        ("Constraints|Start|End|AllocCPUS", f"zen3|zen4|{HOUR}|128"),
        ("Start|End|JobName|NNodes|NCPUS|NTasks", f"{HOUR}|map|reduce|2|128|"),
        ("Start|End|JobName|NCPUS|NTasks", f"{HOUR}|map|4|128|"),
        ("JobName|Start|End|NCPUS|Comment", f"a|b|{HOUR}|128|c|d|e"),
        ("JobName|Start|End|NCPUS", f'"quoted|{HOUR}|128'),
    ],
)
def test_a_bar_or_quote_in_a_field_of_sacct_stays_in_that_field(read, fields, row, end):
    history = read(f"JobID|Account|{fields}{end}31|geo|{row}{end}")
    assert (history.names, set(history.totals())) == (("geo",), {128})


def test_a_bar_that_could_be_in_either_of_two_fields_is_refused(read):
    with pytest.raises(InvalidRequest, match=r"line 2: .*sacct again without JobName and Comment"):
        read(f"JobID|Account|Start|End|JobName|NCPUS|Comment\n1|geo|{HOUR}|a|2|128|b\n")


def test_an_swf_log_is_read_by_user(read):
    history = read(SWF)
    assert (history.names, history.units) == (("user5", "user6"), "cores")
    assert history.usage.tolist() == [[4, 0], [4, 16], [0, 16]]
    assert history.instants[0] == NINE * SECOND


def test_an_swf_log_without_a_start_says_what_is_assumed(read):
    notices = []
    assert read(SWF.partition("\n")[2], notify=notices.append).totals().tolist() == [4, 20, 16]
    assert "UnixStartTime" in notices[0]
