import re

from benchmarks import negotiation


def test_the_negotiation_benchmark_makes_deals_and_times_rounds_that_hold(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["negotiation", "--quick"])
    negotiation.main()
    printed = capsys.readouterr().out
    assert len(re.findall(r"Refusals agreed.* [1-9]\d* of \d+ ", printed)) == 2
    assert re.search(r"Holds in such a round +[1-5]\.\d", printed)
    assert re.search(r"Median round over median admission +\d+\.\d\d", printed)
