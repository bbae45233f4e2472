import json
import logging
import sys

import pytest
from sqlalchemy import exc, text

from quartermaster.model.log_events import LogEvent
from quartermaster.server.monitoring.logs import JsonFormatter, TextFormatter

FORGED = 'x" outcome=ok\n2027 INFO request\x1b[2J\x9b\u2028\u202e%s'


def record(message, logger="quartermaster.any", error=None):
    made = logging.LogRecord(logger, logging.WARNING, "", 0, message, (), error)
    made.created = 0
    return made


def as_json(*arguments, **options):
    event = json.loads(JsonFormatter().format(record(*arguments, **options)))
    assert (event.pop("time"), event.pop("level")) == ("1970-01-01T00:00:00.000+00:00", "warning")
    del event["logger"]
    return event


@pytest.mark.parametrize(
    ("call", "event"),
    [
        (LogEvent("done"), {"event": "done"}),
        (LogEvent("over", n=3, part="a b"), {"event": "over", "n": 3, "part": "a b"}),
        (LogEvent("sent", ok=False, pool=None), {"event": "sent", "ok": False}),
        (LogEvent("odd", share=float("nan")), {"event": "odd", "share": "nan"}),
        (LogEvent("sent", event="Ended"), {"event": "sent", "event_": "Ended"}),
        (LogEvent("down", message="a=b"), {"event": "down", "message": "a=b"}),
        (LogEvent("asked", name=FORGED), {"event": "asked", "name": FORGED}),
    ],
)
def test_a_call_becomes_an_event_with_fields(call, event):
    assert as_json(call) == event


def test_a_librarys_words_are_never_an_event():
    assert as_json("request failed", logger="gunicorn.error") == {
        "event": "library_message",
        "message": "request failed",
    }


def test_a_users_text_stays_one_value_of_one_line():
    line = TextFormatter().format(record(LogEvent("asked", pool="gpu", name=FORGED)))
    heading, _, value = line.partition(" name=")
    assert heading == "1970-01-01T00:00:00.000+00:00 WARNING quartermaster.any asked pool=gpu"
    assert line.isprintable()
    assert json.loads(value) == FORGED


def test_a_failed_statement_is_logged_without_its_values(site):
    secret, statement = "a-hash", text("INSERT INTO accounts (password_hash) VALUES (:hash)")
    with pytest.raises(exc.IntegrityError, match=secret) as raised, site.writing() as records:
        records.connection.execute(statement, {"hash": secret})
    logged = as_json(LogEvent("failed"), error=(raised.type, raised.value, raised.tb))["exception"]
    assert "INSERT INTO accounts" in logged
    assert secret not in logged


def test_no_line_of_a_traceback_can_pose_as_an_event():
    try:
        raise ValueError(FORGED)
    except ValueError:
        error = sys.exc_info()
    _, *traceback = TextFormatter().format(record(LogEvent("failed"), error=error)).splitlines()
    assert {(line[:4], line.isprintable()) for line in traceback} == {("    ", True)}
    assert as_json(LogEvent("failed"), error=error)["exception"].endswith(FORGED)
