"""Accounts, their roles, and audit events."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from quartermaster.model.limits import IDENTIFIER, check_identifier


class Role(StrEnum):
    TENANT = "tenant"
    # Also books for named users. What it books is its own, at its own priority.
    BROKER = "broker"
    # Also reads, renews and ends everyone's agreements.
    OPERATOR = "operator"


@dataclass(frozen=True)
class Account:
    name: str
    role: Role = Role.TENANT
    disabled: bool = False

    def __post_init__(self) -> None:
        check_identifier(self.name, "The user name")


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
