"""Book capacity at a Quartermaster site. `__all__` is the whole public Python interface."""

from quartermaster.client.client import Client
from quartermaster.client.handles import AgreementHandle, Hold
from quartermaster.client.key_files import verify_receipt
from quartermaster.client.negotiation import Negotiation
from quartermaster.client.strategies import best_ranked, earliest, largest
from quartermaster.model.agreements import Agreement, Offer, State, Summary, Version
from quartermaster.model.availability import Vacancy
from quartermaster.model.choices import Choice, Option
from quartermaster.model.constraints import Leeway
from quartermaster.model.deviations import Trend
from quartermaster.model.errors import (
    AgreementIdInUse,
    ApprovalRequired,
    BadSignature,
    InvalidOffer,
    InvalidRequest,
    LimitReached,
    NotAllowed,
    NotAuthenticated,
    OfferExpired,
    QuartermasterError,
    RateLimited,
    ResourceUnknown,
    TerminationTimeRejected,
    Unavailable,
)
from quartermaster.model.negotiations import Proposal, Reply, Stance
from quartermaster.model.parts import Interval, Part, Recurrence, Term
from quartermaster.model.pools import Pool
from quartermaster.model.quantities import (
    Constant,
    LogNormal,
    Normal,
    Pmf,
    Poisson,
    Quantity,
    Range,
    Uniform,
)
from quartermaster.model.resources import Requirement, ZoneRule
from quartermaster.model.shortfalls import NoCapacity, Shortfall
from quartermaster.model.usage import Review, Sample, Share
from quartermaster.wire.receipts import Receipt

__all__ = [
    "Agreement",
    "AgreementHandle",
    "AgreementIdInUse",
    "ApprovalRequired",
    "BadSignature",
    "Choice",
    "Client",
    "Constant",
    "Hold",
    "Interval",
    "InvalidOffer",
    "InvalidRequest",
    "Leeway",
    "LimitReached",
    "LogNormal",
    "Negotiation",
    "NoCapacity",
    "Normal",
    "NotAllowed",
    "NotAuthenticated",
    "Offer",
    "OfferExpired",
    "Option",
    "Part",
    "Pmf",
    "Poisson",
    "Pool",
    "Proposal",
    "Quantity",
    "QuartermasterError",
    "Range",
    "RateLimited",
    "Receipt",
    "Recurrence",
    "Reply",
    "Requirement",
    "ResourceUnknown",
    "Review",
    "Sample",
    "Share",
    "Shortfall",
    "Stance",
    "State",
    "Summary",
    "Term",
    "TerminationTimeRejected",
    "Trend",
    "Unavailable",
    "Uniform",
    "Vacancy",
    "Version",
    "ZoneRule",
    "best_ranked",
    "earliest",
    "largest",
    "verify_receipt",
]
