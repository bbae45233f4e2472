import re

from benchmarks import stalls


def test_the_benchmark_books_beside_every_kind_of_work(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["stalls", "--quick"])
    stalls.main()
    printed = capsys.readouterr().out
    for name in stalls.REQUESTS | stalls.COMMANDS:
        assert re.search(rf"beside {name} +same pool [\d.]+, other pool [\d.]+", printed)
