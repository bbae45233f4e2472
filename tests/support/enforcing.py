"""An enforced pool whose back end is the example webhook receiver, on a real socket."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from examples.webhook_receiver import Receiver
from quartermaster.enforcement.reconciler import reconcile
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.enforcement import WebhookSetup
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.capacity.pools import apply_pools, read_settings
from quartermaster.services.delivery.bursts import update_bursts
from quartermaster.services.delivery.lapses import lapses
from quartermaster.services.delivery.status import deliveries, pool_health
from tests.support import POOLS
from tests.support.parts import ALICE, DAY, HOUR, MONDAY
from tests.support.settings import apply_settings
from tests.support.threads import serving

SECRET = "whsec_" + "c2VjcmV0" * 4


def hour(count):
    return MONDAY + count * HOUR


def between(floor, peak):
    """So seldom at its peak that a pool admits it by its floor."""
    return Pmf(((floor, 0.999), (peak, 0.001)))


def bursty(floor, peak, share=0.1):
    """At its peak for long enough to test what is assured."""
    return Pmf(((floor, 1 - share), (peak, share)))


class Machines(Receiver):
    """Remembers its calls, and fails when it is told to."""

    def __init__(self):
        super().__init__(SECRET)
        self.calls, self.tenants = [], {}
        # By step: the status to answer with, in place of doing it.
        self.broken = {}
        # It says yes to more, and gives this much.
        self.most = float("inf")
        # By name: what was withdrawn and has not been cleaned.
        self.dirty = {}
        self.after_change = lambda step, data: None

    def report(self, data):
        if status := self.broken.get("report"):
            return status, {"error": "switch-7 is down"}
        return super().report(data)

    def provide(self, data):
        self.tenants[data["name"]] = data["tenant"]
        return self._do("provide", data | {"amount": min(data["amount"], self.most)})

    def withdraw(self, data):
        return self._do("withdraw", data)

    def clean_up(self, data):
        return self._do("clean_up", data)

    def _do(self, step, data):
        name = data["name"]
        if status := self.broken.get(step):
            return status, {"error": "switch-7 said no"}
        self.calls.append((step, self.tenants.get(name)))
        if step == "withdraw" and name in self.allotments:
            self.dirty[name] = self.allotments[name]["amount"]
        elif step == "clean_up":
            self.dirty.pop(name, None)
        answer = getattr(Receiver, step)(self, data)
        self.after_change(step, data)
        return answer

    def amounts(self, at=None):
        """By tenant. With a time, only those that have begun by then."""
        totals = {}
        for each in self.allotments.values():
            if at is None or datetime.fromisoformat(each["start"]) <= at:
                totals[each["tenant"]] = totals.get(each["tenant"], 0) + each["amount"]
        return totals

    def only(self):
        (allotment,) = self.allotments.values()
        return allotment


class Yard:
    """Drives one pool, which is plain if it has no setup. Times are hours counted from MONDAY."""

    def __init__(self, site, machines, setup):
        self.site, self.machines, self.setup = site, machines, setup
        self.now, self.pool = MONDAY - DAY, "compute"

    def enforce(self, setup=None, **changes):
        self.setup = replace(setup or self.setup, **changes)
        self.configure(enforcement={self.pool: self.setup})
        return self.run()

    def configure(self, **changes):
        apply_settings(self.site, replace(read_settings(self.site), **changes))

    def size(self, capacity=10, **changes):
        """Give the pool another capacity, assurance, grace or dimensions."""
        apply_pools(self.site, [replace(POOLS[0], capacity=capacity, **changes)], self.now)

    def book(self, *parts, by=ALICE, may_wait=False, **offer):
        offer = Offer(parts, **offer)
        return create_agreement(self.site, by, offer, self.now, may_wait=may_wait).key

    def run(self, at=None):
        """One pass. Returns what each tenant then has at the back end."""
        self.now = self.now if at is None else hour(at)
        if self.setup:
            reconcile(self.site, self.pool, self.now)
        else:
            update_bursts(self.site, self.pool, self.now)
        return self.machines.amounts()

    def delivery(self, key, at=None):
        now = self.now if at is None else hour(at)
        return deliveries(self.site, read_any_agreement(self.site, key, now), now)[0]

    def has(self, *keys):
        """One pass. Returns what each agreement's first part then has."""
        self.run()
        return [self.delivery(key).delivered for key in keys]

    def lapses(self, key, until=None, since=0):
        """As (start, end, owed, delivered)."""
        with self.site.reading() as records:
            found = lapses(records, key, hour(since), self.now if until is None else hour(until))
        return [(_hours(x.start), x.end and _hours(x.end), x.owed, x.delivered) for x in found]

    def health(self):
        return pool_health(self.site, self.now)[self.pool]


def _hours(time):
    return round((time - MONDAY) / HOUR, 6)


def plain(site):
    return Yard(site, Machines(), None)


@contextmanager
def enforced(site, folder):
    machines, secret_file = Machines(), folder / "webhook.secret"
    secret_file.write_text(SECRET)
    with serving(machines) as url:
        yard = Yard(site, machines, WebhookSetup(url=url, secret_file=str(secret_file)))
        yard.enforce()
        yield yard
