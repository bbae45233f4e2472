"""Who may run jobs in a reservation: some users, an account's users or a Unix group."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

# Slurm reads a comma as a list, and a leading minus as "everyone but".
PLAIN_NAME = re.compile(r"\w[\w.@-]*", re.ASCII)
IDENTITY_RULE = (
    'Give one Slurm user, or "users:NAME,NAME", "account:NAME" or "group:NAME", with names of '
    "letters, digits and . _ @ -."
)


@dataclass(frozen=True)
class Access:
    users: frozenset[str] = frozenset()
    accounts: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()

    def fields(self) -> dict[str, str]:
        """Return it as scontrol's fields."""
        lists = {"Users": self.users, "Accounts": self.accounts, "Groups": self.groups}
        return {key: ",".join(sorted(names)) for key, names in lists.items() if names}


# Slurm has no reservation that is for nobody.
CLOSED = Access(frozenset({"root"}))


def only(users: Iterable[str]) -> Access:
    """Return access for these users, and for nobody if there are none."""
    return Access(names) if (names := frozenset(users)) else CLOSED


def parse_identity(identity: str) -> Access | None:
    """Read an entry of `identities`. None if it is not valid."""
    kind, has_kind, text = identity.rpartition(":")
    names = frozenset([name.strip() for name in text.split(",")] if kind == "users" else [text])
    if not all(map(PLAIN_NAME.fullmatch, names)):
        return None
    if kind == "users" or not has_kind:
        return Access(users=names)
    # Slurm keeps accounts in lower case.
    kinds = {"account": Access(accounts=frozenset({text.lower()})), "group": Access(groups=names)}
    return kinds.get(kind)


def listed_users(identity: str) -> frozenset[str] | None:
    """Return the valid names in a list of users, which may be empty. None if it is no such list."""
    if not identity.startswith("users:"):
        return None
    names = (name.strip() for name in identity.removeprefix("users:").split(","))
    return frozenset(filter(PLAIN_NAME.fullmatch, names))


def printed_access(fields: dict[str, str]) -> Access:
    """Read the fields that `scontrol show reservation` prints."""
    lists = (fields.get(key, "").split(",") for key in ("Users", "Accounts", "Groups"))
    return Access(*(frozenset(names) - {"", "(null)"} for names in lists))
