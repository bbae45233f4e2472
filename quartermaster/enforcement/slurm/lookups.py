"""Asking Slurm for which users, accounts and groups it would make a reservation."""

import logging
import re
from collections.abc import Iterable, Iterator
from time import monotonic

from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.slurm.access import Access, only, parse_identity
from quartermaster.enforcement.slurm.commands import Controller
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.log_events import LogEvent

log = logging.getLogger(__name__)

# The last is 26.05's answer for a user.
_UNKNOWN = re.compile("Invalid (user id|group id|account)|reservation: Unspecified")
# Keeps a list well within the length of one argument.
_USERS_AT_ONCE = 500
# For how many seconds a yes and a no about a member are kept.
_KEPT_SECONDS = {True: 600, False: 60}
# By slurm.conf and user: the answer, and until when it holds. A back end lasts only one pass.
_answers: dict[tuple[str | None, str], tuple[bool, float]] = {}


def knows_access(setup: SlurmSetup, identity: str, timeout: float) -> bool | None:
    """Whether somebody could run jobs under this identity. None if Slurm does not say."""
    if (access := parse_identity(identity)) is None:
        return False
    controller = Controller(setup.conf, timeout=timeout)
    try:
        if access.users:
            return any(_known_users(controller, sorted(access.users)))
        if access.accounts and not enforces_associations(controller):
            return False
        return _accepts(controller, access)
    except BackendError:
        return None


def enforces_associations(controller: Controller) -> bool:
    """Whether Slurm checks users' accounts. If not, any job may claim any account."""
    return "associations" in controller.config().get("AccountingStorageEnforce", "")


def known_members(controller: Controller, users: Iterable[str]) -> frozenset[str]:
    """Return the users that Slurm knows, since one that it does not would fail a whole list."""
    conf, users = controller.conf, sorted(users)
    due = [user for user in users if _answers.get((conf, user), (False, 0))[1] <= monotonic()]
    for first in range(0, len(due), _USERS_AT_ONCE):
        asked = due[first : first + _USERS_AT_ONCE]
        known = set(_known_users(controller, asked))
        for user in asked:
            if user not in known and _answers.get((conf, user), (True, 0))[0]:
                log.warning(LogEvent("member_unknown", user=user))
            _answers[conf, user] = user in known, monotonic() + _KEPT_SECONDS[user in known]
    return frozenset(user for user in users if _answers[conf, user][0])


def doubt_members(controller: Controller, users: Iterable[str]) -> None:
    """Have these known users looked up again, since Slurm has refused a list of them."""
    for user in users:
        if _answers.get((controller.conf, user), (False, 0))[0]:
            _answers[controller.conf, user] = True, 0


def is_about_users(error: BackendError) -> bool:
    return bool(_UNKNOWN.search(str(error)))


def _known_users(controller: Controller, users: list[str]) -> Iterator[str]:
    if enforces_associations(controller):
        associated = controller.associated(users)
        users = [user for user in users if user.lower() in associated]
    return _accepted_users(controller, users)


def _accepted_users(controller: Controller, users: list[str]) -> Iterator[str]:
    """Halve a list that Slurm refuses, since it does not say whose fault that is."""
    if not users or _accepts(controller, only(users)):
        yield from users
    elif half := len(users) // 2:
        yield from _accepted_users(controller, users[:half])
        yield from _accepted_users(controller, users[half:])


def _accepts(controller: Controller, access: Access) -> bool:
    # No command looks a user up. Slurm checks whose a reservation is before its nodes, so one for
    # a node that does not exist gets the answer and makes nothing.
    fields = {"Nodes": "qm-no-such-node", "StartTime": "now", "Duration": 1}
    try:
        controller.create("qm-user-check", **access.fields(), **fields)
    except BackendError as error:
        if is_about_users(error):
            return False
        if "Invalid node name" not in str(error):
            raise
    return True
