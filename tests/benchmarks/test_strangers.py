import re

from benchmarks import strangers


def test_every_stranger_is_refused_and_measured(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["strangers", "--quick"])
    strangers.main()
    refusals = re.findall(r"HTTP (?:401|413|500), .* bookings\), (\d+) MB", capsys.readouterr().out)
    assert len(refusals) == 10
