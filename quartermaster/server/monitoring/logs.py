"""Log records as events with fields, written as text or JSON.

A call is written `log.info("event key=%s other=%r", …)`. The fields come from that template and
never from the finished message, so no value can pose as a field or as another event.
"""

import json
import logging
import math
import re
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import lru_cache
from traceback import format_exception

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_OURS = "quartermaster"
_TEMPLATE = re.compile(r"(?P<event>[a-z_]+\b):?(?P<rest>.*)", re.DOTALL)
_FIELD = re.compile(r" (\w+)=%[.\d]*[a-z]")
_REMARK = re.compile(r": %s$")
# SQLAlchemy puts these in an error's message, and they can be keys and password hashes.
_SQL_VALUES = re.compile(r"^\[parameters: .*\n?", re.MULTILINE)
_FOREIGN = "library_message", None
_BARE_WORD = re.compile(r"[\w./:@+-]+", re.ASCII)


def configure_logs(*, as_json: bool, level: str) -> None:
    """To standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if as_json else TextFormatter())
    ours = logging.getLogger(_OURS)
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
    event, keys = _read_template(str(record.msg)) if record.name.startswith(_OURS) else _FOREIGN
    fields: dict[str, object] = {"request_id": request_id.get()}
    if keys is None:
        fields["message"] = record.getMessage().removeprefix(event).lstrip(": ").rstrip()
    else:
        fields.update(zip(keys, record.args or (), strict=False))
    return event, {key: _plain(value) for key, value in fields.items() if value is not None}


@lru_cache(maxsize=256)
def _read_template(template: str) -> tuple[str, list[str] | None]:
    """The event and its keys; no keys if what follows the event is prose."""
    if not (match := _TEMPLATE.fullmatch(_REMARK.sub(" message=%s", template))):
        return _FOREIGN
    return match["event"], None if _FIELD.sub("", match["rest"]) else _FIELD.findall(match["rest"])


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
