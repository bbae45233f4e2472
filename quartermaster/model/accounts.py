"""Accounts, projects and their members, roles, and audit events."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from quartermaster.model.errors import NotAllowed
from quartermaster.model.limits import IDENTIFIER, check_identifier


class Role(StrEnum):
    TENANT = "tenant"
    # Also books for named users. What it books is its own, at its own priority.
    BROKER = "broker"
    # Also reads, renews and ends everyone's agreements.
    OPERATOR = "operator"


class ProjectRole(StrEnum):
    """What a person may do for a tenant, from the least to the most."""

    VIEWER = "viewer"
    # Also books, changes and cancels.
    MEMBER = "member"
    # Also adds and removes members.
    MANAGER = "manager"

    def at_most(self, limit: "ProjectRole") -> "ProjectRole":
        return min(self, limit, key=list(ProjectRole).index)


class MembershipSource(StrEnum):
    COMMAND = "command"
    # The tenant's member_of.
    SITE_FILE = "site file"
    # The identity provider's groups claim.
    PROVIDER = "provider"


@dataclass(frozen=True)
class Membership:
    project: str
    user: str
    role: ProjectRole = ProjectRole.MEMBER
    source: MembershipSource = MembershipSource.COMMAND


@dataclass(frozen=True)
class Project:
    name: str
    members: tuple[Membership, ...]
    # The members who act for it when they name no project.
    default_of: frozenset[str]


@dataclass(frozen=True)
class Account:
    """A user or a project. As a request's caller, `name` is the tenant that is acted for."""

    name: str
    role: Role = Role.TENANT
    disabled: bool = False
    # Nobody signs in to a project. Its members act for it.
    is_project: bool = False
    # A person who books only for projects, and never on their own account.
    projects_only: bool = False
    # What the person acts for when a request names no project. None is their own account.
    default_project: str | None = None

    # The rest is not stored: it describes the caller of one request.
    access: ProjectRole = ProjectRole.MANAGER
    # Who signed in, if they act for another tenant or with fewer rights than their own.
    member: "Account | None" = None
    # The digest of the access token that signed in, if one did.
    token: str | None = None
    # The only tenant that the caller's credentials are good for.
    bound_to: str | None = None
    # Why the caller may only read, if `access` says so and there is a cure to name.
    why_read_only: str | None = None

    def __post_init__(self) -> None:
        check_identifier(self.name, "The project name" if self.is_project else "The user name")

    @property
    def person(self) -> "Account":
        """The account that signed in."""
        return self.member or self

    @property
    def actor(self) -> str:
        return self.person.name

    @property
    def may_write(self) -> bool:
        return self.access is not ProjectRole.VIEWER

    def check_may_write(self) -> None:
        if not self.may_write:
            raise NotAllowed(
                self.why_read_only or "These credentials can only read. Use ones that can write."
            )


def account_name(name: str) -> str:
    """Return the user name for a name from outside: "Génome Lab" is "genome-lab"."""
    if IDENTIFIER.fullmatch(name):
        return name
    letters = unicodedata.normalize("NFKD", name.casefold())
    letters = "".join(c for c in letters if not unicodedata.combining(c))
    plain = re.sub(r"[^a-z0-9._@]+", "-", letters).strip("._@-")
    if IDENTIFIER.fullmatch(plain) and all(c.isascii() for c in letters if c.isalnum()):
        return plain
    # Letters were lost, so a digest keeps it apart from names that lost others.
    digest = hashlib.sha256(letters.encode(errors="replace")).hexdigest()[:8]
    return f"{plain[:48] or 'tenant'}-{digest}"


@dataclass(frozen=True)
class AuditEvent:
    at: datetime
    # An account's name, or "local:" and the login of an operator at the command line.
    actor: str
    action: str
    # The key or the name of what was acted on.
    subject: str
    detail: str = ""
    # What the actor acted for, unless it was their own account.
    project: str = ""

    @property
    def who(self) -> str:
        return f"{self.actor} for {self.project}" if self.project else self.actor
