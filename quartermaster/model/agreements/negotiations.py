"""Negotiations, the offers in them, and tickets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.shortfalls import Shortfall
from quartermaster.model.billing.prices import Price
from quartermaster.model.limits import check_label
from quartermaster.model.pools import Pool


class Stance(StrEnum):
    """The state of an offer in a negotiation."""

    ADVISORY = "Advisory"
    SOLICITED = "Solicited"
    ACCEPTABLE = "Acceptable"
    REJECTED = "Rejected"


class ChangeKind(StrEnum):
    """What a counter-offer changed, in the order in which counter-offers are ranked."""

    LEFT_OUT = "LeftOut"
    OTHER_POOL = "OtherPool"
    LATER_START = "LaterStart"
    SMALLER = "Smaller"
    OTHER_TIME_OF_DAY = "OtherTimeOfDay"
    OTHER_SHAPE = "OtherShape"


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    part: str
    description: str


@dataclass(frozen=True)
class Refusal:
    """Why an offer was not acceptable as it stood: the code and the message of a fault."""

    code: str
    message: str
    shortfall: Shortfall | None = None


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """One node of the tree: an offer, and its place in the negotiation."""

    id: str
    # A TemplateId for a first offer; else the id of the offer that this one answers.
    counter_to: str
    stance: Stance
    offer: Offer
    by_site: bool = False
    # An acceptable offer of the site's holds capacity until then.
    expires_at: datetime | None = None
    leeway: tuple[Leeway, ...] = ()
    # What a counter-offer changed; nothing if it is the offer as asked.
    changes: tuple[Change, ...] = ()
    refusal: Refusal | None = None
    # None at a site without prices.
    price: Price | None = None
    # From a broker: by part, the peer that has it. "east/north" is a peer of the peer east.
    sites: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        check_label(self.id, "OfferId")
        check_label(self.counter_to, "CounterOfferTo")


@dataclass(frozen=True)
class Reply:
    # Best first.
    proposals: tuple[Proposal, ...]
    # What the site does offer, when nothing fits.
    advertised: tuple[Pool, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Negotiation:
    # The last segment of its address.
    key: str
    tenant: str
    expires_at: datetime
    # The key of the agreement that is being renegotiated.
    agreement: str | None = None
    # The id of the offer that was committed, which ends the bargaining.
    committed: str | None = None
    # The AgreementId that the commit carried, by which a retry is known.
    commit_id: str | None = None
    rounds: int = 0

    @property
    def slot(self) -> str:
        """The ledger slot of its holds. Of all that is in one slot, only one owner is used."""
        return self.agreement or self.key


@dataclass(frozen=True)
class HoldReference:
    """Names the acceptable offer that a CreateAgreement commits."""

    negotiation: str
    proposal: str
    # For a renegotiation, the key of the agreement that the caller means to change.
    agreement: str | None = None


# The holder of a ticket that any account of the site may redeem. No account can have this name.
BEARER = "*"


@dataclass(frozen=True, kw_only=True)
class Ticket:
    """An acceptable offer that stands alone, so that its holder can take it to the site."""

    id: str
    # The address of the agreement factory that redeems it.
    factory: str
    # The account that negotiated it.
    issued_by: str
    holder: str
    # The terms, their price, the request that they answer and the expiry.
    proposal: Proposal


def best_ranked(reply: Reply) -> Proposal | None:
    """Return the site's first choice among the offers that are no smaller than asked, or None."""
    return next(iter(no_smaller(reply)), None)


def no_smaller(reply: Reply) -> list[Proposal]:
    """Return the offers with the quantities that were asked for. Optional parts may be left out."""
    less = {ChangeKind.SMALLER, ChangeKind.OTHER_SHAPE}
    return [a for a in on_offer(reply) if less.isdisjoint(change.kind for change in a.changes)]


def on_offer(reply: Reply) -> list[Proposal]:
    return [answer for answer in reply.proposals if answer.stance is not Stance.REJECTED]
