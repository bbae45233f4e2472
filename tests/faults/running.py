"""Do one fault run, leaving the clients' and servers' logs and the final state in a folder."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from random import Random

from quartermaster.model.pools import Pool
from quartermaster.services.accounts.management import add_account
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from tests.faults.clients import DAYS, POOLS, TENANTS, Client, day
from tests.faults.cluster import RESTARTS, SERVERS, Cluster
from tests.faults.final_state import read_final_state
from tests.support import PASSWORD
from tests.support.postgres import new_postgres
from tests.support.processes import eventually

CLIENTS = 16
_KILL = "kill -9"


def run(folder, seed, kills, restarts, answers_between):
    """Run, and return how many faults of each kind there were."""
    random, stop = Random(seed), threading.Event()
    faults = [_KILL] * kills + [RESTARTS[nth % len(RESTARTS)] for nth in range(restarts)]
    random.shuffle(faults)
    (folder / "pools.json").write_text(json.dumps(POOLS))
    with ExitStack() as stack:
        # With this default a crash loses the last commits, unless the servers ask for better.
        postgres = stack.enter_context(new_postgres(synchronous_commit="off"))
        _set_up_site(postgres.url)
        cluster = Cluster(postgres, folder)
        logs = [
            stack.enter_context((folder / f"client-{n}.jsonl").open("w")) for n in range(CLIENTS)
        ]
        threads = stack.enter_context(ThreadPoolExecutor(SERVERS + CLIENTS))
        stack.callback(cluster.stop)
        stack.callback(stop.set)
        supervisors = [threads.submit(cluster.supervise, n) for n in range(SERVERS)]
        clients = [
            threads.submit(Client(n, seed, cluster, log).run, stop) for n, log in enumerate(logs)
        ]

        def wait_for(answers, servers):
            goal = cluster.answer_count() + answers

            def reached():
                for thread in (*supervisors, *clients):
                    if thread.done():
                        thread.result()
                return cluster.answer_count() >= goal and len(cluster.answering()) >= servers

            eventually(reached, seconds=300)

        wait_for(answers_between, SERVERS)
        for fault in faults:
            if fault == _KILL:
                cluster.kill_a_server(random)
            else:
                cluster.restart_the_database(fault)
            wait_for(random.randint(1, 2 * answers_between), servers=1)
        stop.set()
        for client in clients:
            client.result()
        logins = [(tenant, PASSWORD) for tenant in TENANTS]
        final = read_final_state(cluster.answering()[0].url, logins, POOLS, day(0), day(DAYS))
        (folder / "final.json").write_text(json.dumps(final))
    return Counter(faults)


def _set_up_site(url):
    with Site.open(url) as site:
        pools = [Pool(name, units="units", **facts) for name, facts in POOLS.items()]
        apply_pools(site, pools, datetime.now(UTC))
        for tenant in TENANTS:
            add_account(site, tenant, PASSWORD)
