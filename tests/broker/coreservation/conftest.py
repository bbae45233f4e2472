"""Sites and brokers in this process, on real sockets, with one clock."""

import gc
import shutil
import sqlite3
import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta
from io import BytesIO
from itertools import count

import pytest
from werkzeug import Request, Response

from quartermaster import client
from quartermaster.broker.coreservation.recovery import recover_sub_agreements
from quartermaster.client.transport import shipped_wsdl
from quartermaster.model.accounts import Role
from quartermaster.model.peers import Brokering, Peer
from quartermaster.model.settings import Settings
from quartermaster.server.application import create_application
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements import queries
from quartermaster.services.capacity import pools as catalogue
from quartermaster.services.site import Site
from quartermaster.store.database import Database, sqlite_url
from tests.support import PASSWORD
from tests.support.parts import HOUR, MONDAY
from tests.support.settings import apply_settings
from tests.support.threads import serving


class Node:
    """`meddle` gets each request's body and a way to the true reply, and gives the reply."""

    def __init__(self, grid, site):
        self.grid, self.site, self.meddle, self.heard = grid, site, None, []
        self._application = create_application(site, clock=grid.clock)
        self.url = grid.stack.enter_context(serving(Request.application(self._answer)))

    def _answer(self, request):
        body = request.get_data()
        self.heard.append(body)

        def truth():
            environ = request.environ | {"wsgi.input": BytesIO(body)}
            return Response.from_app(self._application, environ, buffered=True)

        return self.meddle(body, truth) if self.meddle else truth()

    def fail(self, on=b""):
        self.meddle = lambda body, truth: Response("down", 503) if on in body else truth()

    def rewrite(self, on, old, new):
        def meddle(body, truth):
            reply = truth()
            if on in body:
                reply.set_data(reply.get_data().replace(old, new))
            return reply

        self.meddle = meddle

    def configure(self, **fields):
        apply_settings(self.site, replace(catalogue.read_settings(self.site), **fields))

    def link(self, peers, **fields):
        login = {"user": "broker", "password_file": str(self.grid.secret)}
        peers = {
            name: node if isinstance(node, Peer) else Peer(url=node.url, **login)
            for name, node in peers.items()
        }
        self.configure(
            brokering=Brokering(peers=peers, **{"deadline": timedelta(seconds=10), **fields})
        )
        return self

    def client(self, user="alice"):
        tenant = self.grid.stack.enter_context(client.Client(self.url, user, PASSWORD))
        # Fetching and parsing it would take longer than most tests do.
        tenant._transport._wsdl = shipped_wsdl()
        return tenant

    def free(self, pool="compute"):
        span = MONDAY + 9 * HOUR, MONDAY + 17 * HOUR
        vacancies = catalogue.availability(self.site, pool, *span, self.grid.clock())
        return min(vacancy.free for vacancy in vacancies)

    def live(self):
        summaries = queries.history(self.site, self.grid.clock())
        return [summary for summary in summaries if summary.state.holds_capacity]

    def tend(self, after=timedelta(0)):
        self.grid.clock.advance(after)
        recover_sub_agreements(self.site, self.grid.clock())


class Grid:
    def __init__(self, stack, clock, databases, folder):
        self.stack, self.clock, self._databases = stack, clock, databases
        self.gate, self.secret = threading.Event(), folder / "secret"
        self.secret.write_text(PASSWORD + "\n")

    def site(self, *pools, url=None, **settings):
        site = self.stack.enter_context(Site.open(url)) if url else Site(next(self._databases))
        catalogue.apply_pools(site, pools, self.clock(), settings=Settings(**settings))
        return Node(self, site)

    def finish(self):
        """Waits for the calls that brokers have left running."""
        self.gate.set()
        for thread in threading.enumerate():
            if thread.name.startswith("peer/"):
                thread.join(20)


@pytest.fixture(scope="session")
def accounts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("accounts")
    with Site.open(sqlite_url(folder)) as site:
        for name, role in {"alice": Role.TENANT, "bob": Role.TENANT, "broker": Role.BROKER}.items():
            add_account(site, name, PASSWORD, role)
    return folder


@pytest.fixture(scope="session")
def _databases(accounts, tmp_path_factory):
    """Emptied for each test but kept open, since a new engine compiles every statement anew."""
    opened = []
    (template,) = accounts.glob("*.db")

    def emptied():
        for nth in count():
            if nth == len(opened):
                folder = shutil.copytree(accounts, tmp_path_factory.mktemp("site") / "data")
                opened.append((folder / template.name, Database(sqlite_url(folder))))
            file, database = opened[nth]
            with closing(sqlite3.connect(template)) as source, closing(sqlite3.connect(file)) as to:
                source.backup(to)
            yield database

    yield emptied
    for _, database in opened:
        database.close()


@pytest.fixture(scope="module", autouse=True)
def _cheap_collections():
    """Each full collection would walk through all that the libraries have loaded."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def grid(clock, _databases, tmp_path):
    with ExitStack() as stack:
        grid = Grid(stack, clock, _databases(), tmp_path)
        yield grid
        grid.finish()
