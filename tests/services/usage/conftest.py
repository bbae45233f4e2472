import numpy as np
import pytest

from quartermaster.forecast.history import History
from quartermaster.model.time.instants import to_instant
from quartermaster.services.usage.history import pool_history
from quartermaster.services.usage.operator_reports import report_pool_usage
from tests.support import POOLS
from tests.support.parts import HOUR, MONDAY


@pytest.fixture
def history(site, clock):
    """Between two hours counted from MONDAY."""

    def history(start=0, end=100, **options):
        with site.snapshot() as records:
            span = MONDAY + start * HOUR, MONDAY + end * HOUR
            return pool_history(records, POOLS[0], *span, clock.now, **options)

    return history


@pytest.fixture
def file(site, clock):
    """Report the pool's use by the hour as the operator. The clock moves on to its end."""

    def file(first=0, **columns):
        usage = np.array(list(columns.values()), float).T
        instants = np.array([to_instant(MONDAY + (first + n) * HOUR) for n in range(len(usage))])
        clock.now = max(clock.now, MONDAY + (first + len(usage)) * HOUR)
        history = History(instants, tuple(columns), usage)
        return report_pool_usage(site, "compute", history, None, clock.now)

    return file
