import re

from benchmarks import strangers


def test_every_stranger_is_refused_within_30_megabytes(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["strangers", "--quick"])
    strangers.main()
    refusals = re.findall(r"HTTP (?:401|413|500), .* bookings\), (\d+) MB", capsys.readouterr().out)
    assert len(refusals) == 10
    assert max(map(int, refusals)) < 30
