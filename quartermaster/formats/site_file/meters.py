"""The [pools.NAME.meter] table of the site file."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from quartermaster.formats.toml import Length, Section
from quartermaster.model.delivery.meters import PrometheusMeter

_PATHS = ("token_file", "password_file", "ca_file")


class MeterSection(Section):
    """A key that is left out gets the meter's default."""

    url: str
    query: str
    every: Length | None = None
    units: str | None = None
    tenant_label: str | None = None
    agreement_label: str | None = None
    part_label: str | None = None
    identities: dict[str, str] | None = None
    absent: Literal["unmeasured", "idle"] | None = None
    token_file: str | None = None
    user: str | None = None
    password_file: str | None = None
    ca_file: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, value in self:
            # A query may span lines.
            text = " ".join(value.split()) if key == "query" else value
            if isinstance(text, str) and not (text.strip() and text.isprintable()):
                raise ValueError(f"{key} is empty or not printable. Correct or remove it.")
        if self.agreement_label and (self.tenant_label or self.identities):
            raise ValueError(
                "Series belong either to agreements or to tenants. Drop agreement_label, or "
                "tenant_label and identities."
            )
        return self

    def meter(self, folder: Path) -> PrometheusMeter:
        """Return the meter, with paths resolved against `folder`, where the site file is."""
        given = self.model_dump(exclude_none=True)
        given |= {key: str(folder / given[key]) for key in _PATHS if key in given}
        return PrometheusMeter(**given)
