"""Reading what Slurm prints, whatever text people have put in it."""

import random

import pytest

from quartermaster.enforcement.slurm.commands import Controller
from quartermaster.enforcement.slurm.output import new_mark, reservation_fields, table_rows

PIECES = ["\n", "|", " ", "=", "x", " Comment=", " Nodes=n9", "\nReservationName=qm-abc.compute"]
PIECES += [" StartTime=1", f" StartTime=1{new_mark()}", " EndTime=tbd", "\u2028", "%s"]


def texts(seed):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.randrange(8))) for _ in range(300)]


def test_any_comment_leaves_the_reservations_as_they_are():
    mark, comments = new_mark(), texts(1)
    printed = "".join(
        f"ReservationName=r{n} StartTime={n}{mark} EndTime=9{mark} Nodes=n1 Comment={comment}\n"
        for n, comment in enumerate(comments)
    )
    same = {"EndTime": "9", "Nodes": "n1", "CoreIDs": ""}
    assert reservation_fields(printed, mark) == [
        {"ReservationName": f"r{n}", "StartTime": str(n), **same} for n in range(len(comments))
    ]
    assert reservation_fields("No reservations in the system\n", mark) == []


def test_any_text_in_a_table_is_one_field():
    mark, rows = (
        new_mark(),
        [list(row) for row in zip(["7"] * 300, texts(2), texts(3), strict=True)],
    )
    printed = "".join(mark.join(row) + mark + "\n" for row in rows)
    assert table_rows(printed, mark, 3) == rows


WORKING = "idle idle~ idle# idle% idle! mixed- mixed@ allocated+ allocated$ completing reserved"
BROKEN = "reboot^ reboot reboot* mixed^ allocated^ idle* maint* down~ drained$ draining@ failing"


@pytest.mark.parametrize(
    ("states", "is_broken"),
    [(f"{WORKING} planned maint", False), (f"{BROKEN} inval future unknown novel", True)],
)
def test_only_a_node_that_takes_jobs_counts(monkeypatch, states, is_broken):
    def table(_, _program, *flags):
        values = {"%X": "1", "%Y": "4", "%Z": "1", "%P": "compute*"}
        columns = flags[-1].partition("=")[2].split("|")
        rows = (values | {"%N": state, "%T": state} for state in states.split())
        return [[row.get(column, "(null)") for column in columns] for row in rows]

    monkeypatch.setattr(Controller, "_table", table)
    found = {name: node.is_broken for name, node in Controller(None).nodes().items()}
    assert found == dict.fromkeys(states.split(), is_broken)
