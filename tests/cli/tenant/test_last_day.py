"""A date alone as the end of a series."""

from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.cli.tenant.term_flags import _flags, _offer


def note_for(capsys, end):
    flags = dict.fromkeys(_flags.__annotations__.keys() - {"return"}) | {"pool": "compute"}
    flags |= {"quantity": "4", "during": "weekdays 9-17", "time_zone": "Europe/Berlin"}
    _offer(**flags | {"start": "2040-04-02", "end": end})
    return capsys.readouterr().err


def test_a_day_that_the_end_leaves_out_is_named(capsys):
    assert note_for(capsys, "2040-04-06") == (
        "Note: The series ends as Friday 6 April 2040 begins, so nothing is booked on that day. "
        "To end after it, give the end 2040-04-07.\n"
    )
    assert note_for(capsys, "2040-04-07") == note_for(capsys, "2040-04-06 17:00") == ""


def test_a_change_names_it_too_in_the_zone_that_the_end_is_given_in(run, alice):
    hours = "--during 'weekdays 9-17' --time-zone Europe/Berlin --start 2040-04-02"
    run(f"reserve --pool compute --quantity 4 {hours} --end 2040-04-14 --id job")
    for flags in ("--time-zone UTC --dry-run", "--time-zone Europe/Berlin"):
        words = f"change job --end 2040-04-06 {flags}".split()
        result = CliRunner().invoke(application(words), words)
        assert result.exit_code == 0, result.output
        assert "ends as Friday 6 April 2040 begins" in result.stderr
