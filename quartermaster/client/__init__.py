"""The Python client, for booking capacity at a Quartermaster site. Only `__all__` is public."""

from quartermaster.client.client import Client
from quartermaster.client.credentials import verify_receipt
from quartermaster.client.handles import AgreementHandle, Hold
from quartermaster.client.negotiation import Negotiation
from quartermaster.client.strategies import cheapest, earliest, largest
from quartermaster.client.subscriptions import SubscriptionHandle, read_notices
from quartermaster.model.accounts import Membership, Project
from quartermaster.model.agreements.agreement import Agreement, Offer, State, Summary, Version
from quartermaster.model.agreements.choices import Choice, Option
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.degradations import Alternative, Cut, Degradation
from quartermaster.model.agreements.history import EndedAgreement, EndedSummary, Ending
from quartermaster.model.agreements.negotiations import Proposal, Reply, Stance, best_ranked
from quartermaster.model.agreements.parts import Follow, Interval, Part, Recurrence, Term
from quartermaster.model.agreements.quantities import (
    Constant,
    LogNormal,
    Normal,
    Pmf,
    Poisson,
    Quantity,
    Range,
    Uniform,
)
from quartermaster.model.agreements.requirements import Requirement, ZoneRule
from quartermaster.model.agreements.shortfalls import NoCapacity, Shortfall
from quartermaster.model.billing.costs import Costs, Preview
from quartermaster.model.billing.money import Balance, InsufficientFunds, OverBudget, StatementLine
from quartermaster.model.billing.prices import AuctionState, BidShare, Price
from quartermaster.model.delivery.bursts import AllowanceLeft
from quartermaster.model.delivery.guarantees import (
    Availability,
    Guarantee,
    Months,
    Penalty,
    StartDelay,
    Verdict,
)
from quartermaster.model.delivery.report import PoolReport, Report
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.delivery.usage import Review, Sample, Share
from quartermaster.model.errors import (
    AgreementIdInUse,
    ApprovalRequired,
    BadSignature,
    InvalidOffer,
    InvalidRequest,
    LimitReached,
    NotAllowed,
    NotAuthenticated,
    OfferAltered,
    OfferExpired,
    OfferUnknown,
    OfferUsed,
    QuartermasterError,
    RateLimited,
    ResourceUnknown,
    TerminationTimeRejected,
    Unavailable,
)
from quartermaster.model.notices import ContactChange, ContactChoices, NoticeKind
from quartermaster.model.notifications import Event, Notice
from quartermaster.model.peers import Preference, Selector
from quartermaster.model.pools import Pool, Vacancy
from quartermaster.model.sharing import Entitlement, PolicyRefused
from quartermaster.model.time.deviations import Trend
from quartermaster.model.tokens import NewToken, Token
from quartermaster.wire.security.receipts import Receipt

__all__ = [
    "Agreement",
    "AgreementHandle",
    "AgreementIdInUse",
    "AllowanceLeft",
    "Alternative",
    "ApprovalRequired",
    "AuctionState",
    "Availability",
    "BadSignature",
    "Balance",
    "BidShare",
    "Choice",
    "Client",
    "Constant",
    "ContactChange",
    "ContactChoices",
    "Costs",
    "Cut",
    "Degradation",
    "Delivery",
    "EndedAgreement",
    "EndedSummary",
    "Ending",
    "Entitlement",
    "Event",
    "Follow",
    "Guarantee",
    "Hold",
    "InsufficientFunds",
    "Interval",
    "InvalidOffer",
    "InvalidRequest",
    "Leeway",
    "LimitReached",
    "LogNormal",
    "Membership",
    "Months",
    "Negotiation",
    "NewToken",
    "NoCapacity",
    "Normal",
    "NotAllowed",
    "NotAuthenticated",
    "Notice",
    "NoticeKind",
    "Offer",
    "OfferAltered",
    "OfferExpired",
    "OfferUnknown",
    "OfferUsed",
    "Option",
    "OverBudget",
    "Part",
    "Penalty",
    "Pmf",
    "Poisson",
    "PolicyRefused",
    "Pool",
    "PoolReport",
    "Preference",
    "Preview",
    "Price",
    "Project",
    "Proposal",
    "Quantity",
    "QuartermasterError",
    "Range",
    "RateLimited",
    "Receipt",
    "Recurrence",
    "Reply",
    "Report",
    "Requirement",
    "ResourceUnknown",
    "Review",
    "Sample",
    "Selector",
    "Share",
    "Shortfall",
    "Stance",
    "StartDelay",
    "State",
    "StatementLine",
    "SubscriptionHandle",
    "Summary",
    "Term",
    "TerminationTimeRejected",
    "Token",
    "Trend",
    "Unavailable",
    "Uniform",
    "Vacancy",
    "Verdict",
    "Version",
    "ZoneRule",
    "best_ranked",
    "cheapest",
    "earliest",
    "largest",
    "read_notices",
    "verify_receipt",
]
