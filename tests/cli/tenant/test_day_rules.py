"""Series on days like the first Monday, and undoing a skip."""

import pytest

pytestmark = pytest.mark.usefixtures("alice")
RESERVE = "reserve --id days --pool compute --quantity 1 --start 2043-01-01 --time-zone UTC"


def starts(run):
    [part] = run("show days --after 2042-01-01T00:00Z --json")["parts"]
    return [occurrence["start"][5:13] for occurrence in part["occurrences"]]


def test_a_later_end_never_books_the_days_between(run):
    run(f"{RESERVE} --during 'first monday 9-10' --duration 40d")
    assert "a later end adds nothing" in run("change days --extend 60d", status=2)
    run("change days --quantity 2 --skip 2043-01-05")
    assert starts(run) == ["02-02T09"]


def test_a_skip_is_undone(run):
    run(f"{RESERVE} --during 'daily 9-17' --duration 3d")
    run("change days --skip 2043-01-02 --skip 2043-01-03")
    run("change days --unskip 2043-01-02")
    assert starts(run) == ["01-01T09", "01-02T09"]
    assert "skips nothing" in run("change days --unskip 2043-01-02", status=2)
    run("reserve --pool compute --quantity 10 --start 2043-01-03T09:00Z --duration 1h")
    run("change days --unskip 2043-01-03", status=1)


def test_the_shared_files_are_booked_as_meant(run, shared):
    for name, ends in {
        "month-end": ["2041-03-01T00", "2041-03-31T00"],
        "first-monday": ["2043-01-05T10", "2043-02-02T10", "2043-03-02T10"],
    }.items():
        [part] = run(f"reserve {shared}/inputs/{name}.toml --json")["parts"]
        assert [each["end"][:13] for each in part["occurrences"]] == ends
