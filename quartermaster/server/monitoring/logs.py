"""Write log events as text or JSON lines."""

import json
import logging
import math
import re
from contextvars import ContextVar
from datetime import UTC, datetime
from traceback import format_exception

from quartermaster.model.log_events import LogEvent

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

# SQLAlchemy puts these in an error's message, and they can be keys and password hashes.
_SQL_VALUES = re.compile(r"^\[parameters: .*\n?", re.MULTILINE)
_BARE_WORD = re.compile(r"[\w./:@+-]+", re.ASCII)


def configure_logs(*, as_json: bool, level: str) -> None:
    """Send logs to standard error, as text or JSON lines."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if as_json else TextFormatter())
    ours = logging.getLogger("quartermaster")
    ours.setLevel(level.upper())
    # Below warnings, libraries log whole messages and statements, passwords and all.
    logging.basicConfig(handlers=[handler], level=max(ours.level, logging.WARNING), force=True)
    logging.captureWarnings(True)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        event, fields = _event_of(record)
        if record.exc_info:
            fields["exception"] = _traceback_of(record.exc_info[1])
        heading = {
            "time": _time_of(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": event,
        }
        for key in heading.keys() & fields.keys():
            fields[f"{key}_"] = fields.pop(key)
        return json.dumps(heading | fields)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        event, fields = _event_of(record)
        pairs = (f"{key}={_quoted(value)}" for key, value in fields.items())
        lines = [" ".join([_time_of(record), record.levelname, record.name, event, *pairs])]
        if record.exc_info:
            # Indented, since an error's message can hold a user's text.
            lines += map(_printable, _traceback_of(record.exc_info[1]).split("\n"))
        return "\n    ".join(lines)


def _event_of(record: logging.LogRecord) -> tuple[str, dict[str, object]]:
    event = record.msg
    if not isinstance(event, LogEvent):
        event = LogEvent("library_message", message=record.getMessage().strip())
    fields = {"request_id": request_id.get(), **event.fields}
    return event.name, {key: _plain(value) for key, value in fields.items() if value is not None}


def _traceback_of(error: BaseException | None) -> str:
    return _SQL_VALUES.sub("", "".join(format_exception(error))).rstrip()


def _time_of(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def _plain(value: object) -> object:
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_number else str(value)


def _quoted(value: object) -> str:
    if isinstance(value, str) and _BARE_WORD.fullmatch(value):
        return value
    return _printable(json.dumps(value, ensure_ascii=False))


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(mark if mark.isprintable() else json.dumps(mark)[1:-1] for mark in text)
