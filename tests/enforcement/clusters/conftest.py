"""Each cluster starts once in a test process, and only if a test there needs it."""

from contextlib import ExitStack

import pytest

from tests.support.kubernetes import running_kubernetes
from tests.support.slurm import VERSIONS, running_slurm


def pytest_generate_tests(metafunc):
    """A test runs on each of VERSIONS, unless it parametrizes `slurm_version` itself."""
    marks = metafunc.definition.iter_markers("parametrize")
    chooses = any("slurm_version" in mark.args[0] for mark in marks)
    if "slurm_version" in metafunc.fixturenames and not chooses:
        metafunc.parametrize("slurm_version", VERSIONS)


@pytest.fixture(scope="package")
def shared_slurm():
    """Takes the arguments of `running_slurm`, and starts each such cluster only once."""
    started = {}
    with ExitStack() as clusters:

        def cluster(**shape):
            key = repr(shape)
            if key not in started:
                started[key] = clusters.enter_context(running_slurm(**shape))
            return started[key]

        yield cluster


@pytest.fixture
def slurm(shared_slurm, slurm_version):
    gpus = {"node1": "a100:4", "node2": "a100:4", "node3": "v100:2"}
    with shared_slurm(nodes=4, cores=4, version=slurm_version, gpus=gpus).in_use() as slurm:
        yield slurm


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
