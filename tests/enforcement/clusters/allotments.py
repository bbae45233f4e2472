"""Allotments by the real clock, which is the one that a cluster goes by."""

import secrets
from datetime import UTC, datetime, timedelta

from quartermaster.model.delivery.enforcement import Allotment

SECOND = timedelta(seconds=1)


def now():
    return datetime.now(UTC)


def allotment(amount, identity, **terms):
    """It began an hour ago, and has an hour left."""
    defaults = {
        "name": f"qm-{secrets.token_hex(8)}",
        "pool": "compute",
        "tenant": "alice",
        "agreement": "key",
        "part": "main",
        "start": now() - 3600 * SECOND,
        "end": now() + 3600 * SECOND,
        "units": "",
    }
    return Allotment(amount=amount, identity=identity, **defaults | terms)


def actual_state(backend, allotment):
    return backend.report([allotment], now()).get(allotment.name)
