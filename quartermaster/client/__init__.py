"""Book capacity at a Quartermaster site. `__all__` is the whole public Python interface."""

from quartermaster.client.client import Client
from quartermaster.client.handles import AgreementHandle, Hold
from quartermaster.model.agreements import Agreement, Offer, State, Summary
from quartermaster.model.errors import (
    AgreementIdInUse,
    InvalidOffer,
    InvalidRequest,
    NotAuthenticated,
    QuartermasterError,
    ResourceUnknown,
    TerminationTimeRejected,
    Unavailable,
)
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
from quartermaster.model.shortfalls import NoCapacity, Shortfall

__all__ = [
    "Agreement",
    "AgreementHandle",
    "AgreementIdInUse",
    "Client",
    "Constant",
    "Hold",
    "Interval",
    "InvalidOffer",
    "InvalidRequest",
    "LogNormal",
    "NoCapacity",
    "Normal",
    "NotAuthenticated",
    "Offer",
    "Part",
    "Pmf",
    "Poisson",
    "Pool",
    "Quantity",
    "QuartermasterError",
    "Range",
    "Recurrence",
    "ResourceUnknown",
    "Shortfall",
    "State",
    "Summary",
    "Term",
    "TerminationTimeRejected",
    "Unavailable",
    "Uniform",
]
