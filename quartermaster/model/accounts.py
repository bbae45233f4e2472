"""Accounts, their roles, and audit events."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from quartermaster.model.limits import check_identifier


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


@dataclass(frozen=True)
class AuditEvent:
    at: datetime
    # An account's name, or "local:" and the login of an operator at the command line.
    actor: str
    action: str
    # The key or the name of what was acted on.
    subject: str
    detail: str = ""
