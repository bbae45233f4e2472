import pytest

from tests.broker.federation.topology import BROKER, POOLS, pool_table
from tests.support.federations import Federation


@pytest.fixture(scope="package")
def federation(tmp_path_factory):
    with Federation(tmp_path_factory.mktemp("federation")) as federation:
        yield federation


@pytest.fixture(scope="package")
def sites(federation):
    """By name. Tests share them, so each books a day of its own."""
    return {n: federation.member(n).apply(pool_table(pool)).start() for n, pool in POOLS.items()}


@pytest.fixture(scope="package")
def broker(federation, sites):
    return federation.member("broker").apply(BROKER, sites.values()).start()


@pytest.fixture(autouse=True)
def _unwatched(sites):
    yield
    for site in sites.values():
        site.proxy.unwatch()
