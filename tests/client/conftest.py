import pytest

from quartermaster.client import Client
from tests.support import PASSWORD


@pytest.fixture
def client(server):
    with Client(server, "alice", PASSWORD) as client:
        yield client
