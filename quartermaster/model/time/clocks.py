"""Whether a process's clock agrees with the time that the site last saw."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from quartermaster.model.errors import Unavailable
from quartermaster.model.time.text import format_time

# Two clocks that differ by no more than this agree.
TOLERANCE = timedelta(minutes=1)
# With no witness, a gap this long passes for a reboot, and a longer one must last for the wait.
_REBOOT, _UNWITNESSED_WAIT = timedelta(minutes=15), timedelta(minutes=5)
# A jump that a witness denies must last as long as it is wide, up to this.
_LONGEST_WAIT = timedelta(hours=1)


@dataclass(frozen=True)
class ClockReading:
    """A process's time, with what its witnesses said at that moment."""

    time: datetime
    # The kernel's id for this boot, and the time since, which setting a clock does not change.
    boot: str | None
    uptime: timedelta
    # PostgreSQL's clock, or the kernel's on SQLite.
    database_time: datetime
    # Whether the database's clock can be another machine's.
    is_networked: bool

    def carried_to(self, later: "ClockReading") -> datetime | None:
        """Return what this clock would show at the later reading. None if no witness saw both."""
        if self.boot and self.boot == later.boot and self.uptime <= later.uptime:
            return self.time + (later.uptime - self.uptime)
        if self.is_networked and later.is_networked:
            return self.time + (later.database_time - self.database_time)
        return None

    @property
    def agrees_with_database(self) -> bool:
        return abs(self.time - self.database_time) <= TOLERANCE

    def continues(self, earlier: "ClockReading") -> bool:
        """Return whether the clock has not jumped since the earlier reading."""
        if (expected := earlier.carried_to(self)) is None:
            return -TOLERANCE <= self.time - earlier.time <= _REBOOT
        return abs(self.time - expected) <= TOLERANCE


@dataclass(frozen=True)
class ClockJump:
    """A clock that disagrees with the site's time, and is not believed yet."""

    shown: datetime
    site_time: datetime
    # By the clock that jumped. None while a server with the site's time runs.
    believed_at: datetime | None

    @property
    def may_book(self) -> bool:
        """Whether the site may just have been off, so that this process can take new work."""
        return self.believed_at is not None and self.shown > self.site_time

    def refusal(self) -> Unavailable:
        shown, site_time = (_to_the_second(time) for time in (self.shown, self.site_time))
        if self.believed_at is None:
            return Unavailable(
                f"This machine's clock shows {shown}, but a running server has {site_time}. "
                "Nothing was changed. The site's operator must correct the clock."
            )
        return Unavailable(
            f"This machine's clock has jumped from {site_time} to {shown}. Nothing was changed. "
            f"If the clock is right, try again after {_to_the_second(self.believed_at)}; "
            "if not, the site's operator must correct it."
        )


def jump_between(last: ClockReading, first_seen: ClockReading, now: ClockReading) -> ClockJump:
    """Describe a jump away from the site's last reading, which has lasted since `first_seen`."""
    expected = last.carried_to(now)
    if now.agrees_with_database and not last.agrees_with_database:
        # Two clocks against one: it was the last reading that was wrong.
        wait = timedelta(0)
    elif expected is None:
        wait = _UNWITNESSED_WAIT
    else:
        wait = min(abs(now.time - expected), _LONGEST_WAIT)
    return ClockJump(now.time, expected or last.time, first_seen.time + wait)


def _to_the_second(time: datetime) -> str:
    return format_time(time.replace(microsecond=0))
