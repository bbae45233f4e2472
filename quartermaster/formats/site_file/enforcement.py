"""The [pools.NAME.enforcement] table of the site file."""

from dataclasses import MISSING, fields
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from quartermaster.enforcement.backends import open_backend
from quartermaster.formats.toml import Length, Section
from quartermaster.model.delivery.enforcement import (
    KubernetesSetup,
    Setup,
    SlurmSetup,
    WebhookSetup,
)
from quartermaster.model.errors import did_you_mean
from quartermaster.model.pools import Pool

_KINDS: dict[str, type[Setup]] = {
    "slurm": SlurmSetup,
    "kubernetes": KubernetesSetup,
    "webhook": WebhookSetup,
}
_PATHS = {"conf", "token_file", "ca_file", "secret_file"}
_INLINE_SECRETS = ("secret", "token")
_LONGEST = timedelta(days=30)


class EnforcementSection(Section):
    """A key that is left out has the default of its set-up."""

    kind: str
    identities: dict[str, str] | None = None
    clean_up_time: Length | None = None
    clean_up_command: list[str] | None = None
    clean_up_limit: Length | None = None
    partition: str | None = None
    conf: str | None = None
    lead_time: Length | None = None
    server: str | None = None
    token_file: str | None = None
    ca_file: str | None = None
    resource: str | None = None
    dimensions: dict[str, str] | None = None
    url: str | None = None
    secret_file: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_secrets(cls, table: object) -> object:
        for key in _INLINE_SECRETS:
            if isinstance(table, dict) and key in table:
                raise ValueError(f"Put the {key} in a file of its own, and name it in {key}_file.")
        return table

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind not in _KINDS:
            hint = did_you_mean(self.kind, _KINDS) or f" The kinds are {', '.join(_KINDS)}."
            raise ValueError(f"The kind {self.kind[:80]!r} is unknown.{hint}")
        given, known = self._given(), fields(_KINDS[self.kind])
        names = [field.name for field in known]
        for key, value in given.items():
            if key not in names:
                raise ValueError(f"{self.kind} has no {key}. Its keys are {', '.join(names)}.")
            if isinstance(value, timedelta):
                _check_length(key, value)
            else:
                _check_text(key, value)
        for field in known:
            if field.default is field.default_factory is MISSING and field.name not in given:
                raise ValueError(f"{self.kind} needs {field.name}. Add it.")
        return self

    def setup(self, pool: Pool, folder: Path) -> Setup:
        """Paths are relative to `folder`, where the site file is."""
        values = self._given()
        values |= {key: str(folder / values[key]) for key in _PATHS & values.keys()}
        # A bare name is looked for on the server's PATH.
        program, *arguments = self.clean_up_command or [""]
        program = str(folder / program) if "/" in program else program
        values["clean_up_command"] = (program, *arguments) if program else ()
        setup = _KINDS[self.kind](**values)
        # It refuses what cannot work for this pool.
        open_backend(pool, setup)
        return setup

    def _given(self) -> dict[str, Any]:
        return {key: value for key, value in self if value is not None}


def _check_length(key: str, length: timedelta) -> None:
    least = timedelta(seconds=1 if key == "clean_up_limit" else 0)
    if not least <= length <= _LONGEST:
        raise ValueError(f"{key} must be from {least.seconds} seconds to {_LONGEST.days} days.")


def _check_text(key: str, value: str | list[str] | dict[str, str]) -> None:
    if isinstance(value, list):
        valid = all(word.strip() for word in value[:1]) and "\0" not in "".join(value)
    else:
        words = [value] if isinstance(value, str) else [*value, *value.values()]
        valid = all(word.strip() and word.isprintable() for word in words)
    if not valid:
        raise ValueError(f"{key} has text that is empty or not printable. Correct or remove it.")
