"""A pool's rule for releasing bookings that nobody uses, and the notice that comes first."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from quartermaster.model.errors import InvalidSite


@dataclass(frozen=True, kw_only=True)
class IdleRelease:
    # How long a booking is idle before its tenant is told.
    after: timedelta
    # How much longer it must stay idle to be released.
    notice: timedelta = timedelta(minutes=30)

    def __post_init__(self) -> None:
        for name, length in vars(self).items():
            if not timedelta(minutes=1) <= length <= timedelta(days=30):
                raise InvalidSite(f"release_idle.{name} must be from 1m to 30d.")


@dataclass(frozen=True)
class IdleNotice:
    given_at: datetime
    # As the tenant was told. A later change of the rule does not move it.
    release_at: datetime
