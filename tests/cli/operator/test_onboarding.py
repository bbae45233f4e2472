from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.turns import sacct_output

BOOK = "profile jobs.txt --pool compute --nodes --book --data site"


@pytest.fixture
def apply(run):
    def apply(capacity):
        Path("site.toml").write_text(f'[pools.compute]\ncapacity = {capacity}\nunits = "nodes"')
        run("apply site.toml --data site")

    Path("jobs.txt").write_text(sacct_output(["a", "b", "c", "d"], datetime.now(UTC), 8, days=10))
    return apply


def test_a_refusal_says_what_is_missing_and_leaves_nothing_behind(run, apply):
    apply(10)

    assert 'Pool "compute" would be short by' in run(f"{BOOK} --passwords new.csv", status=1)
    assert run(f"{BOOK} --dry-run --json", status=1)["shortfall"]["short_by"] >= 6
    assert run("user list --data site --json") == []
    assert not Path("new.csv").exists()


def test_a_file_of_passwords_is_never_replaced(run, apply):
    apply(64)
    Path("old.csv").write_text("secrets")

    for flags in ("--dry-run", ""):
        assert "old.csv exists" in run(f"{BOOK} --passwords old.csv {flags}", status=2)
    assert "New accounts: 4" in run(f"{BOOK} --passwords new.csv")
    passwords = Path("new.csv").read_text()
    assert run(f"{BOOK} --passwords new.csv") == "Nothing to change.\n"
    assert (Path("old.csv").read_text(), Path("new.csv").read_text()) == ("secrets", passwords)


def test_flags_and_units_that_do_not_go_together_are_refused(run, apply):
    apply(64)

    assert "need --book" in run("profile jobs.txt --pool compute --dry-run", status=2)
    assert "Add --nodes" in run(BOOK.replace("--nodes", ""), status=2)
