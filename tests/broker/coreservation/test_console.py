import requests

from quartermaster.services.accounts import sessions
from tests.support.brokering import COMPUTE, STORAGE
from tests.support.parts import ALICE


def test_a_broker_shows_its_peers_pools_added_up_and_a_timeline_only_for_its_own(grid):
    broker = grid.site(STORAGE).link({"east": grid.site(COMPUTE), "west": grid.site(COMPUTE)})
    # On the default port the cookie has its plain name.
    headers = {"Host": "localhost"}
    cookies = {"session": sessions.issue(broker.site, ALICE, "session", grid.clock())}
    overview, compute, storage = (
        requests.get(broker.url + path, headers=headers, cookies=cookies).text
        for path in ("/", "/console/pools/compute", "/console/pools/storage")
    )
    assert "20 nodes" in overview
    assert (overview.count("At other sites"), overview.count("free now")) == (1, 1)
    assert "20 nodes" in compute
    assert "<svg" not in compute
    assert "<svg" in storage
