"""Single sign-on: the OpenID Connect provider, and the rights that its groups give."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from quartermaster.model.accounts import ProjectRole


@dataclass(frozen=True, kw_only=True)
class ProjectGroups:
    """The provider's groups that give each role in one project."""

    managers: tuple[str, ...] = ()
    members: tuple[str, ...] = ()
    viewers: tuple[str, ...] = ()

    def role_of(self, groups: Set[str]) -> ProjectRole | None:
        """Return the strongest role that the groups give."""
        roles = {
            ProjectRole.MANAGER: self.managers,
            ProjectRole.MEMBER: self.members,
            ProjectRole.VIEWER: self.viewers,
        }
        return next((role for role, named in roles.items() if not groups.isdisjoint(named)), None)


@dataclass(frozen=True, kw_only=True)
class OidcSetup:
    issuer: str
    client_id: str
    client_secret_file: str
    ca_file: str | None = None
    label: str = "single sign-on"
    scopes: tuple[str, ...] = ("profile", "email")
    name_claim: str = "preferred_username"
    groups_claim: str = "groups"
    # Groups that may sign in although they give no project.
    allow: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    projects: Mapping[str, ProjectGroups] = field(default_factory=dict)

    def roles_of(self, groups: Set[str]) -> dict[str, ProjectRole]:
        """Return the role that the groups give in each project."""
        roles = {project: named.role_of(groups) for project, named in self.projects.items()}
        return {project: role for project, role in roles.items() if role}

    def makes_operator(self, groups: Set[str]) -> bool:
        return not groups.isdisjoint(self.operators)

    def admits(self, groups: Set[str]) -> bool:
        is_allowed = "*" in self.allow or not groups.isdisjoint(self.allow)
        return is_allowed or self.makes_operator(groups) or bool(self.roles_of(groups))


@dataclass(frozen=True, kw_only=True)
class Identity:
    """A person as the provider vouches for them. Only issuer and subject identify them."""

    issuer: str
    subject: str
    preferred_name: str
    groups: frozenset[str] = frozenset()
    verified_email: str | None = None


def is_confidential(url: str) -> bool:
    """Return whether what is sent to the URL is encrypted, or stays on this machine."""
    parts = urlsplit(url)
    try:
        is_loopback = ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_loopback = parts.hostname == "localhost"
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback)
