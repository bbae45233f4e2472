"""The factory's operations that read agreements whose own addresses may be retired."""

from quartermaster.model.agreements.history import EndedAgreement
from quartermaster.server.ports.calls import Call, Needs, Operation
from quartermaster.services.agreements import history, queries
from quartermaster.services.delivery.guarantees import verdicts
from quartermaster.services.delivery.status import deliveries
from quartermaster.wire.agreement import history as messages
from quartermaster.wire.elements import Element
from quartermaster.wire.terms.guarantees import verdicts_for_terms


def _get_history(call: Call) -> Element:
    limit, before = messages.read_get_history(call.message)
    page = history.list_ended(call.site, call.caller, limit, before, call.now)
    return messages.write_history((each, call.address_of(each.key)) for each in page)


def _get_ended_agreement(call: Call) -> Element:
    site, now = call.site, call.now
    reference = messages.read_get_ended_agreement(call.message)
    found = history.find_ended(site, call.caller, reference, now)
    agreement = queries.read_any_agreement(site, found.key, now)
    ended = EndedAgreement(
        agreement=agreement,
        ending=found.ending,
        versions=queries.read_versions(site, agreement),
        deliveries=deliveries(site, agreement, now),
        verdicts=verdicts_for_terms(agreement.foreign, verdicts(site, agreement, now)),
    )
    return messages.write_ended_agreement(ended, now)


FACTORY_OPERATIONS = (
    Operation(messages.GET_HISTORY, _get_history, needs=Needs.READ),
    Operation(messages.GET_ENDED_AGREEMENT, _get_ended_agreement, needs=Needs.READ),
)
