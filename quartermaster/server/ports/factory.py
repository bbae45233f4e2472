"""The operations and properties of the agreement factory."""

from functools import cache

from quartermaster.formats.glue.publishing import publish
from quartermaster.formats.glue.xml import DIRECTORY, write_xml
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.negotiations import HoldReference
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.notifications import Endpoint
from quartermaster.server.brokering import open_service
from quartermaster.server.ports import contacts, history, projects, ticket, tokens
from quartermaster.server.ports.calls import FACTORY_PATH, Call, Needs, Operation, key_in
from quartermaster.server.ports.changes import booking
from quartermaster.server.ports.properties import property_operations
from quartermaster.server.ports.subscription import SUBSCRIBE
from quartermaster.services.agreements import queries
from quartermaster.services.billing import bank, bids
from quartermaster.services.delivery.report import report_for
from quartermaster.wire.addressing import add_reference
from quartermaster.wire.agreement.availability import (
    ENTITLEMENT,
    read_get_availability,
    write_entitlement,
    write_vacancies,
)
from quartermaster.wire.agreement.billing import (
    AUCTION,
    BALANCE,
    GET_STATEMENT,
    STATEMENT_LINES,
    read_get_statement,
    write_auction,
    write_balance,
    write_statement,
)
from quartermaster.wire.agreement.creation import read_create
from quartermaster.wire.agreement.degradations import DEGRADED_AGREEMENT
from quartermaster.wire.agreement.previews import PREVIEW, read_request, write_preview
from quartermaster.wire.agreement.properties import Properties, write_summary
from quartermaster.wire.agreement.report import GET_REPORT, read_get_report, write_report
from quartermaster.wire.agreement.templates import write_template
from quartermaster.wire.elements import Element, new, tag_of
from quartermaster.wire.namespaces import QM, QMB, WSAG

_PENDING = WSAG("CreatePendingAgreementInput")


def _create(call: Call) -> Agreement:
    offer, acceptance, commit = read_create(call.message)
    hold = None
    if commit:
        changed = commit.agreement_address and key_in(commit.agreement_address)
        hold = HoldReference(key_in(commit.negotiation_address), commit.proposal_id, changed)
    service = open_service(call.site, call.now, call.route, for_booking=True)
    return service.create_agreement(
        call.caller, offer, hold=hold, may_wait=call.message.tag == _PENDING, acceptance=acceptance
    )


def _write_created(call: Call, agreement: Agreement) -> Element:
    reply = new(tag_of(call.message).removesuffix("Input") + "Response")
    add_reference(reply, WSAG("CreatedAgreementEPR"), Endpoint(call.address_of(agreement.key)))
    return reply


def _properties(call: Call) -> Properties:
    summaries = cache(lambda: queries.list_agreements(call.site, call.caller, call.now))
    return {
        WSAG("Template"): lambda: [
            write_template(pool, call.now) for pool in call.service.list_pools()
        ],
        QM("AgreementSummary"): lambda: [
            write_summary(summary, call.address_of(summary.key)) for summary in summaries()
        ],
        DEGRADED_AGREEMENT: lambda: [
            new(DEGRADED_AGREEMENT, call.address_of(summary.key))
            for summary in summaries()
            if summary.degraded
        ],
        ENTITLEMENT: lambda: map(write_entitlement, call.service.entitlements(call.caller)),
        AUCTION: lambda: map(write_auction, bids.auction_states(call.site, call.now)),
        BALANCE: lambda: write_balance(bank.balance(call.site, call.caller.name, call.now)),
        DIRECTORY: lambda: [
            write_xml(publish(call.service.list_pools(), call.base_url + FACTORY_PATH))
        ],
    }


def _get_availability(call: Call) -> Element:
    pool, start, end = read_get_availability(call.message)
    return write_vacancies(call.service.availability(pool, start, end))


def _preview(call: Call) -> Element:
    key, offer, pending = read_request(call.message)
    service, caller = call.service, call.caller
    if offer and key is not None:
        return write_preview(service.preview_change(caller, key, offer))
    if offer:
        return write_preview(service.preview_booking(caller, offer, may_wait=pending))
    if key is None:
        raise InvalidRequest("Give Preview a wsag:AgreementOffer, an agreement's key, or both.")
    return write_preview(service.preview_cancellation(caller, key))


def _get_statement(call: Call) -> Element:
    start, end = read_get_statement(call.message)
    # One more tells that the limit is passed.
    lines = bank.statement(call.site, call.caller.name, start, end, call.now, STATEMENT_LINES + 1)
    return write_statement(list(lines))


def _get_report(call: Call) -> Element:
    start, end = read_get_report(call.message)
    return write_report(report_for(call.site, call.caller, start, end, call.now))


OPERATIONS = (
    booking(WSAG("CreateAgreementInput"), _create, _write_created),
    booking(_PENDING, _create, _write_created),
    *property_operations(WSAG("AgreementFactoryProperties"), _properties),
    Operation(QMB("GetAvailability"), _get_availability, Needs.READ),
    Operation(PREVIEW, _preview, Needs.READ),
    Operation(GET_STATEMENT, _get_statement, Needs.READ),
    Operation(GET_REPORT, _get_report, Needs.READ),
    SUBSCRIBE,
    *history.FACTORY_OPERATIONS,
    *ticket.FACTORY_OPERATIONS,
    *tokens.OPERATIONS,
    *contacts.OPERATIONS,
    *projects.OPERATIONS,
)
