"""Keys for tests."""

from datetime import UTC, datetime, timedelta
from functools import cache

from quartermaster.model.certificates import Signer


@cache
def signer(name, years=30):
    """Valid from 2020, so under both the real clock and a set one."""
    return Signer.self_signed(name, datetime(2020, 1, 1, tzinfo=UTC), timedelta(days=365 * years))
