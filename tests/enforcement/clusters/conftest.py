"""Each cluster starts once in a test process, and only if a test there needs it."""

import pytest

from tests.support.kubernetes import running_kubernetes
from tests.support.slurm import running_slurm


@pytest.fixture(scope="package")
def _slurm():
    with running_slurm(nodes=4, cores=4) as slurm:
        yield slurm


@pytest.fixture
def slurm(_slurm):
    yield _slurm
    _slurm.reset()


@pytest.fixture(scope="package")
def _kubernetes():
    with running_kubernetes() as cluster:
        yield cluster


@pytest.fixture
def kubernetes(_kubernetes):
    yield _kubernetes
    for quota in _kubernetes.call("GET", "resourcequotas")["items"]:
        about = quota["metadata"]
        _kubernetes.call(
            "DELETE", f"namespaces/{about['namespace']}/resourcequotas/{about['name']}"
        )
