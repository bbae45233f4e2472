"""The [pools.NAME.enforcement] table of the site file."""

from dataclasses import MISSING, fields
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from quartermaster.formats.toml import Length, Section
from quartermaster.model.delivery.enforcement import (
    KubernetesSetup,
    Setup,
    SlurmSetup,
    WebhookSetup,
)
from quartermaster.model.errors import did_you_mean

_KINDS: dict[str, type[Setup]] = {
    "slurm": SlurmSetup,
    "kubernetes": KubernetesSetup,
    "webhook": WebhookSetup,
}
_PATHS = {"conf", "token_file", "ca_file", "secret_file"}


class EnforcementSection(Section):
    """The keys of every kind of back end. One that is left out gets the default of its kind."""

    kind: str
    identities: dict[str, str] | None = None
    clean_up_time: Length | None = None
    clean_up_command: list[str] | None = None
    clean_up_limit: Length | None = None
    follow_health: bool | None = Field(default=None, strict=True)
    health_wait: Length | None = None
    partition: str | None = None
    conf: str | None = None
    lead_time: Length | None = None
    preemption_notice: Length | None = None
    magnetic: bool | None = Field(default=None, strict=True)
    gpu_type: str | None = None
    cores_per_gpu: int | None = Field(default=None, ge=1, strict=True)
    server: str | None = None
    token_file: str | None = None
    ca_file: str | None = None
    resource: str | None = None
    dimensions: dict[str, str] | None = None
    gpu_label: str | None = None
    node_selector: str | None = None
    url: str | None = None
    secret_file: str | None = None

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
            if not isinstance(value, timedelta | int):
                _check_text(key, value)
        for field in known:
            if field.default is field.default_factory is MISSING and field.name not in given:
                raise ValueError(f"{self.kind} needs {field.name}. Add it.")
        return self

    def setup(self, folder: Path) -> Setup:
        """Return the set-up, with paths resolved against `folder`, where the site file is."""
        values = self._given()
        values |= {key: str(folder / values[key]) for key in _PATHS & values.keys()}
        # A bare name is looked for on the server's PATH.
        program, *arguments = self.clean_up_command or [""]
        program = str(folder / program) if "/" in program else program
        values["clean_up_command"] = (program, *arguments) if program else ()
        return _KINDS[self.kind](**values)

    def _given(self) -> dict[str, Any]:
        return {key: value for key, value in self if value is not None}


def _check_text(key: str, value: str | list[str] | dict[str, str]) -> None:
    if isinstance(value, list):
        valid = all(word.strip() for word in value[:1]) and "\0" not in "".join(value)
    else:
        words = [value] if isinstance(value, str) else [*value, *value.values()]
        valid = all(word.strip() and word.isprintable() for word in words)
    if not valid:
        raise ValueError(f"{key} has text that is empty or not printable. Correct or remove it.")
