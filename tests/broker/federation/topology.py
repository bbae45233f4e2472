"""Three sites with one pool each, and an offer that needs them all."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import count

from quartermaster.model.agreements.agreement import Offer
from tests.support.parts import DAY, HOUR, once

POOLS = {"north": "compute", "south": "gpus", "west": "storage"}
CAPACITY = 10
# Long enough for a busy machine.
BROKER = '[broker]\ndeadline = "PT10S"\n'

_FIRST_DAY = datetime(datetime.now(UTC).year + 2, 1, 1, tzinfo=UTC)
_DAYS = count()


def pool_table(pool):
    return f'[pools.{pool}]\ncapacity = {CAPACITY}\nunits = "units"\n'


def new_offer(**amounts):
    """On a day that no other test has: these amounts by pool, or 6 of each."""
    start = _FIRST_DAY + next(_DAYS) * DAY
    parts = (
        replace(once(amount, name=pool, pool=pool), start=start, end=start + HOUR)
        for pool, amount in (amounts or dict.fromkeys(POOLS.values(), 6)).items()
    )
    return Offer(tuple(parts), agreement_id=str(start.date()))


class Witness:
    """Asks the sites themselves, as they run now."""

    def __init__(self, federation, sites):
        self._clients = {n: federation.enter_context(s.client("broker")) for n, s in sites.items()}

    def taken(self, offer):
        """By site, how much is booked or held in the offer's hour."""
        span = offer.parts[0].start, offer.parts[0].end
        return {
            name: CAPACITY - min(v.free for v in client.availability(POOLS[name], *span))
            for name, client in self._clients.items()
        }

    def lasting(self):
        """The start and the site of each booking that will be kept to its end."""
        return {
            (summary.start, name)
            for name, client in self._clients.items()
            for summary in client.agreements()
            if summary.state.holds_capacity and summary.termination_time == summary.end
        }
