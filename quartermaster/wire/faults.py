"""Convert errors to and from WS-BaseFaults details."""

from datetime import datetime

from quartermaster.model import errors
from quartermaster.model.agreements.negotiations import Refusal
from quartermaster.model.agreements.shortfalls import NoCapacity, Shortfall
from quartermaster.model.billing.money import InsufficientFunds, OverBudget
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.sharing import PolicyRefused
from quartermaster.wire.elements import (
    Element,
    add,
    add_optional,
    new,
    printable,
    read_optional_number,
    read_time,
    read_time_or_infinity,
    text_of,
    time_or_infinity,
)
from quartermaster.wire.namespaces import FAULT_DIALECT, QM, WSAG, WSRF_BF, WSRF_R, WSRF_RL, WSRF_RP
from quartermaster.wire.notification.messages import FAULT_TAGS, add_fault_fields
from quartermaster.wire.queries.errors import QUERY_FAULT_TAGS


class UnknownProperty(errors.InvalidRequest):
    code = "UnknownProperty"


_TAGS: dict[type[QuartermasterError], str] = {
    NoCapacity: WSAG("ContinuingFault"),
    errors.InvalidOffer: WSAG("ContinuingFault"),
    errors.AgreementIdInUse: WSAG("ContinuingFault"),
    errors.ApprovalRequired: WSAG("ContinuingFault"),
    errors.LimitReached: WSAG("ContinuingFault"),
    errors.OfferAltered: WSAG("ContinuingFault"),
    errors.OfferExpired: WSAG("ContinuingFault"),
    errors.OfferUnknown: WSAG("ContinuingFault"),
    errors.OfferUsed: WSAG("ContinuingFault"),
    PolicyRefused: WSAG("ContinuingFault"),
    OverBudget: WSAG("ContinuingFault"),
    InsufficientFunds: WSAG("ContinuingFault"),
    errors.ResourceUnknown: WSRF_R("ResourceUnknownFault"),
    errors.Unavailable: WSRF_R("ResourceUnavailableFault"),
    UnknownProperty: WSRF_RP("InvalidResourcePropertyQNameFault"),
    errors.TerminationTimeRejected: WSRF_RL("TerminationTimeChangeRejectedFault"),
    errors.InvalidRequest: WSRF_BF("BaseFault"),
    errors.NotAuthenticated: WSRF_BF("BaseFault"),
    errors.NotAllowed: WSRF_BF("BaseFault"),
    errors.RateLimited: WSRF_R("ResourceUnavailableFault"),
    **FAULT_TAGS,
    **QUERY_FAULT_TAGS,
}
_ERRORS = {kind.code: kind for kind in _TAGS if kind is not NoCapacity}


def describe(error: QuartermasterError) -> str:
    return printable(str(error))


def write_fault(error: QuartermasterError, now: datetime) -> Element:
    fault = new(
        _TAGS.get(
            NoCapacity if isinstance(error, NoCapacity) else type(error), WSRF_BF("BaseFault")
        )
    )
    if isinstance(error, NoCapacity):
        add_shortfall(fault, error.shortfall)
    add(fault, WSRF_BF("Timestamp"), now)
    add(fault, WSRF_BF("ErrorCode"), error.code).set("dialect", FAULT_DIALECT)
    add(fault, WSRF_BF("Description"), describe(error))
    add_fault_fields(fault, error, now)
    return fault


def read_fault(detail: Element | None, message: str) -> QuartermasterError:
    """Return the error for a SOAP fault's detail, or for the base fault in it."""
    if detail is None:
        return QuartermasterError(message)
    code = detail.findtext(f".//{WSRF_BF('ErrorCode')}[@dialect='{FAULT_DIALECT}']", "")
    if (shortfall := detail.find(f".//{QM('Shortfall')}")) is not None:
        return _no_capacity(read_shortfall(shortfall), message)
    return _ERRORS.get(code, QuartermasterError)(message)


def error_of(refusal: Refusal) -> QuartermasterError:
    if refusal.shortfall is not None:
        return _no_capacity(refusal.shortfall, refusal.message)
    return _ERRORS.get(refusal.code, QuartermasterError)(refusal.message)


def _no_capacity(shortfall: Shortfall, message: str) -> NoCapacity:
    """Keep what the site's message says after the shortfall."""
    return NoCapacity(shortfall, message.partition(f"{shortfall} ")[2])


def add_shortfall(parent: Element, shortfall: Shortfall) -> None:
    element = add(parent, QM("Shortfall"))
    add(element, QM("part"), shortfall.part)
    add(element, QM("pool"), shortfall.pool)
    add(element, QM("units"), shortfall.units)
    add(element, QM("startTime"), shortfall.start)
    add(element, QM("endTime"), time_or_infinity(shortfall.end))
    add(element, QM("shortBy"), shortfall.short_by)
    add(element, QM("largestFit"), shortfall.largest_fit)
    add_optional(element, QM("probability"), shortfall.probability)
    add(element, QM("assurance"), shortfall.assurance)
    add(element, QM("exact"), bool(shortfall.exact))
    add_optional(element, QM("dimension"), shortfall.dimension)


def read_shortfall(element: Element) -> Shortfall:
    return Shortfall(
        dimension=element.findtext(QM("dimension")),
        part=text_of(element, QM("part")),
        pool=text_of(element, QM("pool")),
        units=text_of(element, QM("units")),
        start=read_time(element, QM("startTime")),
        end=read_time_or_infinity(element, QM("endTime")),
        short_by=float(text_of(element, QM("shortBy"))),
        largest_fit=float(text_of(element, QM("largestFit"))),
        probability=read_optional_number(element, QM("probability")),
        assurance=float(text_of(element, QM("assurance"))),
        exact=text_of(element, QM("exact")) == "true",
    )
