"""The [oidc] table of the site file."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from quartermaster.formats.toml import Section
from quartermaster.model.limits import check_identifier
from quartermaster.model.oidc import OidcSetup, ProjectGroups, is_confidential
from quartermaster.model.site_rules import errors_at, is_http_url

_DISCOVERY_PATH = "/.well-known/openid-configuration"


def _printable(text: str) -> str:
    if not (text.strip() and text.isprintable()):
        raise ValueError("The text is empty or not printable. Correct or remove it.")
    return text.strip()


Text = Annotated[str, AfterValidator(_printable)]
# A list of one needs no brackets.
Names = Annotated[list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class ProjectGroupsSection(Section):
    managers: Names = Field(default=[])
    members: Names = Field(default=[])
    viewers: Names = Field(default=[])


class OidcSection(Section):
    issuer: Text
    client_id: Text
    client_secret_file: Text
    ca_file: Text | None = None
    label: Text = OidcSetup.label
    scopes: Names = Field(default=list(OidcSetup.scopes))
    name_claim: Text = OidcSetup.name_claim
    groups_claim: Text = OidcSetup.groups_claim
    allow: Names = Field(default=[])
    operators: Names = Field(default=[])
    projects: dict[str, ProjectGroupsSection] = Field(default={})

    @field_validator("issuer")
    @classmethod
    def _check_issuer(cls, url: str) -> str:
        if not (is_http_url(url) and is_confidential(url)) or set(url) & set("?#"):
            raise ValueError("Write it like https://login.example.org. Only loopback may use http.")
        if url.endswith(_DISCOVERY_PATH):
            raise ValueError(
                f"Give the issuer that this document states, without {_DISCOVERY_PATH}."
            )
        return url

    def setup(self, folder: Path) -> OidcSetup:
        """Return the setup, with paths resolved against `folder`, where the site file is."""
        with errors_at("oidc.projects"):
            for name in self.projects:
                check_identifier(name, "The project name")
        return OidcSetup(
            issuer=self.issuer,
            client_id=self.client_id,
            client_secret_file=str(folder / self.client_secret_file),
            ca_file=self.ca_file and str(folder / self.ca_file),
            label=self.label,
            scopes=tuple(" ".join(self.scopes).split()),
            name_claim=self.name_claim,
            groups_claim=self.groups_claim,
            allow=tuple(self.allow),
            operators=tuple(self.operators),
            projects={
                name: ProjectGroups(**{role: tuple(groups) for role, groups in section})
                for name, section in self.projects.items()
            },
        )
