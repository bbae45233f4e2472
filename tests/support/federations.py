"""Sites and brokers as server processes, each behind a proxy."""

from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

from quartermaster.client import Client
from quartermaster.formats.site_file.site import read_site
from quartermaster.model.accounts import Role
from quartermaster.services.accounts.management import add_account
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD
from tests.support.forks import ForkedServer
from tests.support.proxies import proxying


class Member:
    """A site or a broker. Brokers sign in to it as "broker", and the tenant as "alice"."""

    def __init__(self, name, data, proxy):
        self.name, self.data, self.proxy = name, data, proxy
        self.server = None

    def apply(self, text="", peers=()):
        (self.data / "peer.secret").write_text(PASSWORD)
        for peer in peers:
            text += (
                f'\n[peers.{peer.name}]\nurl = "{peer.proxy.url}/services/AgreementFactory"\n'
                'user = "broker"\npassword_file = "peer.secret"\n'
            )
        (self.data / "site.toml").write_text(text)
        pools, settings = read_site(self.data / "site.toml")
        with self.site() as site:
            apply_pools(site, pools, datetime.now(UTC), settings=settings)
            add_account(site, "broker", PASSWORD, Role.BROKER)
            add_account(site, "alice", PASSWORD)
        return self

    def site(self):
        return Site.open(sqlite_url(self.data))

    def start(self):
        self.server = ForkedServer(self.data)
        self.proxy.target = self.server.url
        return self

    def kill(self):
        self.proxy.target = None
        if self.server:
            self.server.kill()

    def client(self, account="alice"):
        """Straight to the server as it runs now, so that the proxy sees only brokers."""
        return Client(self.server.url, account, PASSWORD)


class Federation(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder

    def member(self, name):
        """A new one each time, since a worker that comes back to a module sets it up again."""
        data = Path(mkdtemp(prefix=name, dir=self._folder))
        member = Member(name, data, self.enter_context(proxying()))
        self.callback(member.kill)
        return member
