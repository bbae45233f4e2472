"""The [notices] table of the site file."""

from datetime import timedelta
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from quartermaster.formats.toml import Length, Section
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.limits import IDENTIFIER
from quartermaster.model.notices import MAIL, Channel, MailServer, NoticeSettings, is_address
from quartermaster.model.time.zone_names import check_zone


class MailSection(Section):
    host: str
    sender: str
    security: Literal["starttls", "tls", "none"] = "starttls"
    port: int | None = Field(default=None, ge=1, le=65535)
    user: str | None = None
    password_file: str | None = None
    domains: list[str] = Field(default=[])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.host or set(self.host) & set("/@? ") or self.host.count(":") == 1:
            raise ValueError("host must be a name alone, like smtp.example.org.")
        if not is_address(self.sender):
            raise ValueError("sender must be an address alone, like quartermaster@example.org.")
        if bool(self.user) != bool(self.password_file):
            raise ValueError("user and password_file go together. Give both.")
        if self.user and self.security == "none":
            raise ValueError('The password would travel in clear. Set security to "starttls".')
        return self

    def server(self, folder: Path) -> MailServer:
        return MailServer(
            **self.model_dump(exclude={"password_file", "domains"}),
            password_file=self.password_file and str(folder / self.password_file),
            domains=tuple(domain.strip(" @.").lower() for domain in self.domains),
        )


class ChannelSection(Section):
    url_file: str
    tenants: list[str] = Field(default=[])

    @field_validator("url_file")
    @classmethod
    def _refuse_a_url(cls, path: str) -> str:
        if "://" in path:
            raise ValueError("The URL is a secret. Put it in a file, and give that file's path.")
        return path


class NoticesSection(Section):
    url: str
    timezone: str = NoticeSettings.timezone
    lead: Length = NoticeSettings.lead
    mail: MailSection | None = None
    channels: dict[str, ChannelSection] = Field(default={})

    @model_validator(mode="after")
    def _check(self) -> Self:
        url = urlsplit(self.url)
        if url.scheme not in ("http", "https") or not url.hostname or set(self.url) & set("@?# "):
            raise ValueError("url must be the site's address, like https://capacity.example.org.")
        if not timedelta(minutes=1) <= self.lead <= timedelta(days=7):
            raise ValueError('lead must be from "1m" to "7d".')
        for name in self.channels:
            if name in (MAIL, "none") or not IDENTIFIER.fullmatch(name):
                raise ValueError(f"{name!r:.80} cannot name a channel. Use a name like lab-chat.")
        try:
            check_zone(self.timezone)
        except InvalidOffer as error:
            raise ValueError(str(error)) from None
        return self

    def settings(self, folder: Path) -> NoticeSettings:
        """Return the settings, with paths resolved against `folder`, where the site file is."""
        return NoticeSettings(
            url=self.url.rstrip("/").removesuffix("/console"),
            timezone=self.timezone,
            lead=self.lead,
            mail=self.mail.server(folder) if self.mail else None,
            channels={
                name: Channel(url_file=str(folder / each.url_file), tenants=tuple(each.tenants))
                for name, each in self.channels.items()
            },
        )
