"""A pass that stops, for whatever reason, shows as its pool's problem."""

import pytest

from quartermaster.enforcement.status import statuses
from quartermaster.server.monitoring.metrics import site_gauges


def shown(yard):
    """The problem as `enforcement` has it, and as the metric has."""
    (status,) = statuses(yard.site, yard.now)
    (gauge,) = (g for g in site_gauges(yard.site, yard.now) if g.name.endswith("ment_problem"))
    return status.problem, gauge.samples[0].value


@pytest.mark.parametrize("step", ["plan", "open_backend", "provide", "record"])
def test_a_pass_that_fails_shows_until_one_succeeds(yard, monkeypatch, step):
    def fail(*_):
        raise ValueError("token=hunter2")

    yard.run(at=0)
    assert shown(yard) == (None, 0)
    with monkeypatch.context() as patch:
        patch.setattr(f"quartermaster.enforcement.reconciler.{step}", fail)
        for at in (0.001, 1):
            with pytest.raises(ValueError, match="hunter2"):
                yard.run(at=at)
            problem = "The last pass failed with ValueError. The server's log has the details."
            assert shown(yard) == (problem, 1)
    yard.run()
    assert shown(yard) == (None, 0)
