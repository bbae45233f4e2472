"""A site with one project, and each kind of caller that may try to reach it."""

import re
import secrets
import sqlite3
from base64 import b64decode
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal

from flask import appcontext_pushed
from werkzeug.test import Client as WsgiClient

from quartermaster.client import Client
from quartermaster.formats.glue.ldif import write_ldif
from quartermaster.formats.glue.publishing import publish
from quartermaster.model.accounts import Account, ProjectRole, Role
from quartermaster.model.pools import Pool
from quartermaster.server.application import create_application
from quartermaster.services.accounts import projects, tokens
from quartermaster.services.accounts.management import add_account
from quartermaster.services.billing.bank import balance, deposit
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.delivery.report import delivery_report
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD, POOLS, Clock
from tests.support.auctions import split
from tests.support.parts import DAY, HOUR, MINUTE
from tests.support.samples import sample_requests
from tests.support.soap import Tenant
from tests.support.threads import serving

PROJECT = "physics"
# In the names of the project's agreements and of one member, and in the note on its money.
SECRET = "confidential"
COLLEAGUE = f"{SECRET}-colleague"
_POOLS = (*POOLS, Pool("gated", 10, "nodes", approval=True))
_MEMBERS = {
    "vera": ProjectRole.VIEWER,
    "mike": ProjectRole.MEMBER,
    "mara": ProjectRole.MANAGER,
    "lena": ProjectRole.MANAGER,
    COLLEAGUE: ProjectRole.MEMBER,
}
_RUNS = "size,nodes,runtime (s)\n1,1,7200\n1,2,3700\n1,4,1900\n1,8,1000\n"


@dataclass(frozen=True)
class Caller:
    user: str | None = None
    token: str | None = None
    # The project that it names.
    project: str | None = None

    @property
    def auth(self):
        return self.user and (self.user, self.token or PASSWORD)


class ProjectSite:
    def __init__(self, folder, site, stack):
        self.folder, self.site, self.clock = folder, site, Clock()
        self.application = create_application(site, clock=self.clock)
        self.url = stack.enter_context(serving(self.application))
        self._add_people()
        self._book()
        with appcontext_pushed.connected_to(lambda app: setattr(self, "console", app)):
            self.browsers = {name: self._sign_in(each) for name, each in self.callers.items()}
        projects.leave(site, PROJECT, "lena", self.clock.now)
        tokens.revoke_token(site, Account("mara"), "revoked", self.clock.now)
        self.clock.advance(MINUTE)
        # A first report brings the history up to date, and a first balance funds its account.
        delivery_report(site, None, None, None, self.clock.now)
        for tenant in (PROJECT, "olga", "otto", "lena"):
            balance(site, tenant, self.clock.now)
        self._database = stack.enter_context(closing(sqlite3.connect(folder / "quartermaster.db")))
        self._saved = stack.enter_context(closing(sqlite3.connect(":memory:")))
        self._database.backup(self._saved)
        self._rows = self._all_rows()

    def _add_people(self):
        site, now = self.site, self.clock.now

        def token(user, name, made=now, **options):
            return tokens.create_token(site, Account(user), name, made, **options).token

        apply_pools(site, _POOLS, now)
        projects.add_project(site, PROJECT, now)
        for user in (*_MEMBERS, "otto", "olga", "nina"):
            add_account(site, user, PASSWORD, Role.OPERATOR if user == "olga" else Role.TENANT)
            token(user, "spare")
        for user, role in _MEMBERS.items():
            projects.join(site, PROJECT, user, role, now)
        self.callers = {
            "viewer": Caller("vera"),
            "member": Caller("mike"),
            "manager": Caller("mara", project=PROJECT),
            "member's token": Caller("mike", token("mike", "full"), PROJECT),
            "read-only token": Caller("mara", token("mara", "reads", read_only=True), PROJECT),
            "operator": Caller("olga"),
            "outsider": Caller("otto"),
            "former member": Caller("lena"),
            "outsider who names it": Caller("otto", project=PROJECT),
            "former member's token": Caller("lena", token("lena", "bound", project=PROJECT)),
            "revoked token": Caller("mara", token("mara", "revoked"), PROJECT),
            "expired token": Caller(
                "mara", token("mara", "old", now - DAY, lifetime=HOUR), PROJECT
            ),
            "nobody": Caller(project=PROJECT),
        }

    def _book(self):
        site, now = self.site, self.clock.now
        self.samples = sample_requests(Tenant(self.url, self.callers["member"].auth), site)
        split(site, now, size=2, pools=_POOLS)
        deposit(site, PROJECT, Decimal(50), SECRET, now)
        later = {"start": "2040-02-01T09:00Z", "duration": 8 * HOUR}
        with Client(self.url, "mike", PASSWORD) as mike:

            def book(what, *arguments, **terms):
                id = f"{SECRET}-{what}"
                return mike.reserve(*arguments, agreement_id=id, name=id, **terms)

            running = book("running", "storage", {1: 0.5, 4: 0.5}, start=now, duration=8 * HOUR)
            running.acquire(1)
            ended = book("ended", "compute", 1, **later)
            ended.terminate()
            self.keys = {
                "running": running.key,
                "booked": book("booked", "compute", 1, **later).key,
                "pending": book("pending", "gated", 1, pending=True, **later).key,
                "ended": ended.key,
                "subscription": self.samples["Subscription", "Renew"][1].rpartition("/")[2],
                "window": maintenance.plan(site, "gated", now + DAY, now + 2 * DAY, now)[0].key,
            }
        self.secrets = [SECRET, *(key for name, key in self.keys.items() if name != "window")]
        self.secrets += [
            address[-32:] for _, address in self.samples.values() if address[-32:].isalnum()
        ]
        redeem = self.samples["AgreementFactory", "RedeemTicket"][0]
        ticket = b64decode(re.search("<qmb:ticket>(.*)</qmb:ticket>", redeem, re.S)[1])
        (self.folder / "ticket.xml").write_bytes(ticket)
        (self.folder / "runs.csv").write_text(_RUNS)
        (self.folder / "usage.csv").write_text(f"time,main\n{now.isoformat()},1\n")
        (self.folder / "glue.ldif").write_text(write_ldif(publish(_POOLS, self.url, None)))

    def _sign_in(self, caller):
        """Return the cookie and form token of a browser that tried the password or token."""
        browser = WsgiClient(self.application)
        form = {"csrf": csrf_in(browser.get("/").text)}
        if caller.auth:
            form |= dict(zip(("user", "password"), caller.auth, strict=True))
            browser.post("/console/sign-in", data=form)
        if caller.project:
            form = {"csrf": csrf_in(browser.get("/").text), "project": caller.project}
            browser.post("/console/project", data=form)
        return f"session={browser.get_cookie('session').value}", csrf_in(browser.get("/").text)

    def _all_rows(self):
        names = self._database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {
            (table, row)
            for (table,) in names.fetchall()
            for row in self._database.execute(f"SELECT * FROM {table}")
        }

    def undo(self):
        """Put the database back as it was, and return the rows that had come or gone."""
        changed = self._all_rows() ^ self._rows
        if changed:
            self._saved.backup(self._database)
            # As a restore does, so that no cached ledger seems to be up to date.
            with self._database:
                self._database.execute("UPDATE pools SET version = ?", [secrets.randbits(48)])
            self._rows = self._all_rows()
        # The audit log rightly keeps a failed sign-in.
        return {(table, row) for table, row in changed if "sign-in.failed" not in row}


def csrf_in(page):
    return re.search(r'name="csrf" value="(.+?)"', page)[1]


@contextmanager
def project_site(folder):
    with Site.open(sqlite_url(folder)) as site, ExitStack() as stack:
        yield ProjectSite(folder, site, stack)
