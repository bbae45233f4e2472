import re

from benchmarks import admission, scale


def test_the_admission_benchmark_runs_and_finds_nothing_wrongly_admitted(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["admission", "--quick"])
    admission.main()
    printed = capsys.readouterr().out
    assert re.findall(r"wrongly admitted (\d+)", printed) == ["0"] * 3
    assert re.search("Assurance kept.* yes", printed)


def test_the_scale_benchmark_restarts_a_site(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["scale", "--quick"])
    scale.main()
    assert "restart to first admission" in capsys.readouterr().out
