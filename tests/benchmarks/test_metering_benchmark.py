import re

from benchmarks import metering


def test_it_measures_bookings_growth_and_the_report(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["metering", "--quick"])
    metering.main()
    figures = capsys.readouterr().out
    assert len(re.findall(r"Booking that starts .* [\d.]+ times", figures)) == 4
    assert len(re.findall(r"Growth for a part .* [\d.]+ MiB", figures)) == 2
    assert re.search(r"report on 10 parts .*\n +in bookings over SOAP +\d+", figures)
