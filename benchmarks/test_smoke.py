import re

from benchmarks import negotiation


def test_the_negotiation_benchmark_turns_refusals_into_agreements(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["negotiation", "--quick"])
    negotiation.main()
    assert len(re.findall(r" [1-9]\d* of \d+ ", capsys.readouterr().out)) == 2
