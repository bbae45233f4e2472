import re
from dataclasses import replace

import pytest

from benchmarks import slurm


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("sys.argv", ["slurm", "--quick"])


def test_the_slurm_benchmark_times_both_sides_alone_and_with_eight_clients(capsys):
    slurm.main()
    printed = capsys.readouterr().out
    assert len(re.findall(r"median [\d.]+ ms, p99 [\d.]+ ms", printed)) == 6
    assert len(re.findall(r"Median over scontrol's.* \d+\.\d\d ", printed)) == 2
    assert len(re.findall(r"8 clients.* \d+ a second", printed)) == 2


@pytest.mark.parametrize(("side", "request_"), [("Slurm", "command"), ("Quartermaster", "message")])
def test_no_figure_is_given_if_a_side_books_something_else(monkeypatch, side, request_):
    write = getattr(slurm.Reservation, request_)
    monkeypatch.setattr(
        slurm.Reservation, request_, lambda r, *node: write(replace(r, length=r.length / 3), *node)
    )
    with pytest.raises(SystemExit, match=f"{side} made"):
        slurm.main()
