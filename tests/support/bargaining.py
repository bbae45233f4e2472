"""A tenant that negotiates through the use cases."""

from itertools import count

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import HoldReference, Proposal, Stance
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.negotiations import initiate
from quartermaster.services.agreements.rounds import negotiate
from tests.support.parts import ALICE


class Talks:
    def __init__(self, site, clock, by=ALICE, agreement=None):
        self.site, self.clock, self.by, self.agreement = site, clock, by, agreement
        self.key = initiate(site, by, clock.now, agreement=agreement).key
        self._ids = count()

    def send(self, *parts, to="compute", stance=Stance.SOLICITED, leeway=(), id=None, **offer):
        id = id or f"offer-{next(self._ids)}"
        asked = Proposal(
            id=id, counter_to=to, stance=stance, offer=Offer(parts, **offer), leeway=leeway
        )
        return negotiate(self.site, self.by, self.key, [asked], self.clock.now)

    def ask(self, *parts, **options):
        return self.send(*parts, **options).proposals

    def commit(self, answer, offer=None, by=None):
        hold = HoldReference(self.key, answer.id, self.agreement)
        return create_agreement(
            self.site, by or self.by, offer or answer.offer, self.clock.now, hold=hold
        )
