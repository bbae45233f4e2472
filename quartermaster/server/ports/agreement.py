"""The operations of an agreement."""

from datetime import datetime, timedelta
from functools import cache, partial

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.time.text import parse_duration
from quartermaster.server.ports.calls import Call, Needs, Operation
from quartermaster.server.ports.changes import changing, empty_reply
from quartermaster.server.ports.properties import property_operations
from quartermaster.server.ports.subscription import SUBSCRIBE
from quartermaster.services.accounts.signing_keys import site_signer
from quartermaster.services.agreements import queries
from quartermaster.services.billing import bids
from quartermaster.services.delivery.guarantees import verdicts
from quartermaster.wire.agreement import usage
from quartermaster.wire.agreement.billing import BID_SHARE, write_share
from quartermaster.wire.agreement.delivery import (
    DELIVERY,
    SERVICE_TERM_STATE,
    read_adjustment,
    write_delivery,
    write_service_states,
)
from quartermaster.wire.agreement.properties import Properties, properties_of
from quartermaster.wire.elements import (
    Element,
    add,
    local_name,
    new,
    read_time_or_nil,
    tag_of,
    time_or_nil,
)
from quartermaster.wire.namespaces import QM, QMB, WSAG, WSRF_RL
from quartermaster.wire.security.receipts import RECEIPT, sign_agreement, write_receipt
from quartermaster.wire.terms.guarantees import (
    VERDICT,
    verdicts_for_terms,
    write_guarantee_state,
    write_verdict,
)


def _properties(call: Call) -> Properties:
    agreement = queries.read_agreement(call.site, call.caller, call.key, call.now)
    versions = partial(queries.read_versions, call.site, agreement)
    delivered = cache(lambda: call.service.deliveries(agreement))
    judged = cache(
        lambda: verdicts_for_terms(agreement.foreign, verdicts(call.site, agreement, call.now))
    )
    return properties_of(agreement, call.now, versions) | {
        WSAG("GuaranteeTermState"): lambda: map(write_guarantee_state, judged()),
        SERVICE_TERM_STATE: lambda: write_service_states(agreement, delivered()),
        DELIVERY: lambda: map(write_delivery, delivered()),
        VERDICT: lambda: map(write_verdict, judged()),
        BID_SHARE: lambda: write_share(bids.share_of(call.site, agreement, call.now)),
        RECEIPT: partial(_receipts, call, agreement),
    }


def _receipts(call: Call, agreement: Agreement) -> list[Element]:
    signer, versions = site_signer(call.site, call.now), queries.as_it_was(call.site, agreement)
    return [write_receipt(sign_agreement(version, signer, call.now)) for version in versions]


def _set_termination_time(call: Call) -> datetime | None:
    requested = _read_requested_time(call.message[0])
    return call.service.set_termination_time(call.caller, call.key, requested)


def _write_granted(call: Call, granted: datetime | None) -> Element:
    reply = new(WSRF_RL("SetTerminationTimeResponse"))
    reply.append(time_or_nil(WSRF_RL("NewTerminationTime"), granted))
    add(reply, WSRF_RL("CurrentTime"), call.now)
    return reply


def _read_requested_time(field: Element) -> datetime | timedelta | None:
    try:
        if field.tag == WSRF_RL("RequestedLifetimeDuration"):
            return parse_duration(field.text or "", local_name(field))
        return read_time_or_nil(field)
    except InvalidOffer as error:
        raise InvalidRequest(str(error)) from None


def _terminate(call: Call) -> None:
    reason = call.message.findtext(QM("Reason")) or None
    call.service.terminate(call.caller, call.key, reason)


def _destroy(call: Call) -> None:
    call.service.destroy(call.caller, call.key)


def _report_usage(call: Call) -> None:
    samples, units = usage.read_report(call.message)
    call.service.report_usage(call.caller, call.key, samples, units)


def _review_usage(call: Call) -> Element:
    days = usage.read_review_request(call.message)
    reviews = call.service.review_usage(call.caller, call.key, days)
    return usage.write_reviews(reviews)


def _adjust(call: Call) -> Delivery:
    part, amount = read_adjustment(call.message)
    return call.service.adjust(call.caller, call.key, local_name(call.message), part, amount)


def _write_adjusted(call: Call, delivery: Delivery) -> Element:
    reply = new(f"{tag_of(call.message)}Response")
    reply.append(write_delivery(delivery))
    return reply


OPERATIONS = (
    *property_operations(WSAG("AgreementProperties"), _properties),
    changing(WSRF_RL("SetTerminationTime"), _set_termination_time, _write_granted),
    changing(WSAG("TerminateInput"), _terminate, empty_reply(WSAG("TerminateResponse"))),
    changing(WSRF_RL("Destroy"), _destroy, empty_reply(WSRF_RL("DestroyResponse"))),
    changing(QMB("ReportUsage"), _report_usage, empty_reply(QMB("ReportUsageResponse"))),
    Operation(QMB("ReviewUsage"), _review_usage, Needs.READ),
    changing(QMB("Acquire"), _adjust, _write_adjusted),
    changing(QMB("Release"), _adjust, _write_adjusted),
    SUBSCRIBE,
)
