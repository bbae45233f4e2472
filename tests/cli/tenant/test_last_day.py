"""A date alone as the end of a series."""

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
