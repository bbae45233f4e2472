"""Access tokens, with which a program signs in for a person."""

import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta

DEFAULT_LIFETIME, LONGEST_LIFETIME = timedelta(days=90), timedelta(days=3650)
# The prefix tells a token from a password, and lets a scanner find one that has leaked.
_SECRET = re.compile(r"qmt_[0-9a-f]{48}")


@dataclass(frozen=True)
class Token:
    name: str
    read_only: bool
    # The only project that it acts for, if it is bound to one.
    project: str | None
    created_at: datetime
    expires_at: datetime


@dataclass(frozen=True)
class NewToken(Token):
    """A token with its secret, which the site gives out once."""

    token: str = field(repr=False)


def new_secret() -> str:
    return f"qmt_{secrets.token_hex(24)}"


def is_token(secret: str) -> bool:
    return _SECRET.fullmatch(secret) is not None
