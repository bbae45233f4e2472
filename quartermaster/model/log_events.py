"""Structured log messages: `log.info(LogEvent("purged", kind=kind, count=count))`."""


class LogEvent:
    """An event's stable name and its fields, kept apart so that no value can pose as a field."""

    def __init__(self, name: str, /, **fields: object) -> None:
        self.name, self.fields = name, fields

    def __str__(self) -> str:
        return " ".join([self.name, *(f"{key}={value}" for key, value in self.fields.items())])
