"""Notices that people read, by mail or in a chat channel, and where each person wants them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal

from quartermaster.model.errors import InvalidRequest

# The route of mail. Any other route is a channel's name.
MAIL = "mail"
# Narrower than RFC 5322: no name, list, quote, comment or source route.
_ADDRESS = re.compile(r"[\w+'-]+(\.[\w+'-]+)*@[a-z0-9][a-z0-9-]*(\.[a-z0-9-]+)*", re.ASCII | re.I)
_ADDRESS_LENGTH = 254


class NoticeKind(StrEnum):
    STARTING = "starting"
    ENDING = "ending"
    # Approved or rejected, or a wait that ended without a booking.
    DECIDED = "decided"
    DEGRADED = "degraded"
    ALLOWANCE = "allowance"
    TURN = "turn"
    UNUSED = "unused"
    APPROVALS = "approvals"
    AT_RISK = "at-risk"

    @property
    def is_for_operators(self) -> bool:
        return self in (NoticeKind.APPROVALS, NoticeKind.AT_RISK)


@dataclass(frozen=True, kw_only=True)
class PersonalNotice:
    kind: NoticeKind
    at: datetime
    tenant: str
    agreement_key: str
    # The agreement's name, or else its id.
    title: str
    # What follows the title in the subject: "starts soon".
    headline: str
    # Whole sentences, with times in UTC. Each reader gets them in their own zone.
    text: str


@dataclass(frozen=True, kw_only=True)
class Contact:
    """Where one person's notices go."""

    person: str
    address: str | None = None
    # Until it is, the address follows the identity provider's.
    address_is_chosen: bool = False
    channel: str | None = None
    # None is the site's.
    timezone: str | None = None
    off: frozenset[NoticeKind] = frozenset()


@dataclass(frozen=True)
class ContactChoices:
    """A person's contact, with the time zone that applies, and what the site offers them."""

    contact: Contact
    sends_mail: bool
    channels: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ContactChange:
    """None leaves a value as it is, and an empty text removes it."""

    address: str | None = None
    channel: str | None = None
    timezone: str | None = None
    off: frozenset[NoticeKind] = frozenset()
    on: frozenset[NoticeKind] = frozenset()


@dataclass(frozen=True, kw_only=True)
class MailServer:
    host: str
    sender: str
    security: Literal["starttls", "tls", "none"] = "starttls"
    # None is the usual port for that security.
    port: int | None = None
    user: str | None = None
    password_file: str | None = None
    # If any are given, mail goes only to these and their subdomains.
    domains: tuple[str, ...] = ()

    def serves(self, address: str) -> bool:
        domain = "." + address.rpartition("@")[2].lower()
        return not self.domains or any(domain.endswith(f".{each}") for each in self.domains)


@dataclass(frozen=True, kw_only=True)
class Channel:
    # Holds an Apprise URL, which is a secret.
    url_file: str
    # Whose notices it may carry. Any channel may carry those for operators.
    tenants: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class NoticeSettings:
    # The site's address in a browser, for links.
    url: str = ""
    timezone: str = "UTC"
    # How long before a start or an end its reminder comes.
    lead: timedelta = timedelta(hours=1)
    mail: MailServer | None = None
    channels: Mapping[str, Channel] = field(default_factory=dict)

    @property
    def routes(self) -> list[str]:
        return [MAIL] * bool(self.mail) + list(self.channels)


def is_address(text: str) -> bool:
    return len(text) <= _ADDRESS_LENGTH and _ADDRESS.fullmatch(text) is not None


def read_kinds(names: list[str]) -> frozenset[NoticeKind]:
    """Read the names of kinds, where "all" stands for every kind."""
    words = {word.lower() for name in names for word in name.replace(",", " ").split()}
    if unknown := words - {"all", *NoticeKind}:
        raise InvalidRequest(
            f"{min(unknown)!r:.80} is no kind of notice. Use {', '.join(NoticeKind)} or all."
        )
    return frozenset(NoticeKind if "all" in words else map(NoticeKind, words))
