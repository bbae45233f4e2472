import requests

from quartermaster.model.accounts import Role
from quartermaster.services.accounts.management import add_account
from quartermaster.services.site import Site
from tests.support import PASSWORD
from tests.support.processes import eventually

DONE = 'quartermaster_duty_last_success_timestamp_seconds{duty="resettle"}'


def last_pass(server):
    reply = requests.get(f"{server.url}/metrics", auth=("olga", PASSWORD), timeout=60)
    reply.raise_for_status()
    return next((line for line in reply.text.splitlines() if line.startswith(DONE)), None)


def test_a_task_moves_to_another_server_when_its_holder_is_killed(deployment):
    with Site.open(deployment.url) as site:
        add_account(site, "olga", PASSWORD, role=Role.OPERATOR)
    with deployment.server() as first:
        eventually(lambda: last_pass(first))
        with deployment.server() as second:
            assert last_pass(second) is None
            # The second server has had its chance by the time that the first makes two passes.
            for _ in range(2):
                before = last_pass(first)
                eventually(lambda before=before: last_pass(first) != before)
            assert last_pass(second) is None
            first.kill()
            eventually(lambda: last_pass(second))
