"""Which tenants a pool's back end does not know, so that nothing is sold to them there."""

from collections.abc import Callable, Iterable, Mapping
from time import monotonic

from quartermaster.model.delivery.enforcement import Setup, SlurmSetup
from quartermaster.model.sharing import PolicyRefused

# For how many seconds each answer is kept. One that has just been added need not wait long.
_KEPT_SECONDS = {True: 60, None: 60, False: 2}


class Identities:
    """One process's cache of the back ends' answers. They are asked outside any transaction."""

    def __init__(self) -> None:
        # Whether a back end knows an identity; None if it cannot tell. The server sets this.
        self.knows: Callable[[Setup, str], bool | None] | None = None
        self._answers: dict[tuple[Setup, str], tuple[bool | None, float]] = {}
        self._unknown: dict[str, dict[str, str]] = {}

    def refresh(self, tenant: str, setups: Mapping[str, Setup], people: set[str] | None) -> None:
        """Ask each pool's back end about the tenant, unless its answer is recent."""
        names = {pool: _asked(setup, tenant, people) for pool, setup in setups.items()}
        self._unknown[tenant] = {
            pool: name.removeprefix("users:")
            for pool, name in names.items()
            if name and self._answer(setups[pool], name) is False
        }

    def refusal(self, tenant: str, pools: Iterable[str]) -> PolicyRefused | None:
        """Return the refusal for the first of the pools that could not deliver to the tenant."""
        unknown = self._unknown.get(tenant)
        if not unknown or not (pool := next((pool for pool in pools if pool in unknown), None)):
            return None
        return PolicyRefused(
            f'The pool "{pool}" cannot deliver to the account "{tenant}": its cluster does not '
            f'know "{unknown[pool]}". Ask the site\'s operator to set that up, or to name another '
            "under the pool's identities."
        )

    def _answer(self, setup: Setup, identity: str) -> bool | None:
        answer, until = self._answers.get((setup, identity), (None, 0))
        if self.knows and until <= monotonic():
            answer = self.knows(setup, identity)
            self._answers[setup, identity] = answer, monotonic() + _KEPT_SECONDS[answer]
        return answer


def _asked(setup: Setup, tenant: str, people: set[str] | None) -> str | None:
    """Return the identity to ask about. A project with no members yet has none."""
    identity = setup.identities.get(tenant, tenant)
    if isinstance(setup, SlurmSetup) and people is not None:
        identity = setup.access_of(tenant, setup.identities_of(people), identity)
    return None if identity == "users:" else identity
