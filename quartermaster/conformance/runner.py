"""Run all the conformance checks against one factory."""

from functools import partial

from quartermaster.conformance.agreement_checks import AgreementChecks
from quartermaster.conformance.endpoint import GET_TEMPLATES, FactoryEndpoint, envelope
from quartermaster.conformance.message_checks import MESSAGE_CHECKS
from quartermaster.conformance.negotiation_checks import NegotiationChecks
from quartermaster.conformance.property_checks import PROPERTY_CHECKS
from quartermaster.conformance.results import Failed, Result, run_check
from quartermaster.model.errors import InvalidRequest, NotAuthenticated

_STANDARD, _NEGOTIATION = "WS-Agreement (GFD.192)", "WS-Agreement Negotiation (GFD.193)"


def check_factory(endpoint: FactoryEndpoint) -> list[Result]:
    """Run every check and return the results. Raise if the endpoint cannot be used at all."""
    try:
        first = endpoint.send(envelope(GET_TEMPLATES))
    except Failed as error:
        raise InvalidRequest(f"{error} Check the URL.") from None
    answered = f"{endpoint.url} answered with HTTP {first.status}."
    if first.status in (401, 403):
        raise NotAuthenticated(f"{answered} Check the user and the password.")
    if first.status in (404, 405) or 300 <= first.status < 400:
        raise InvalidRequest(
            f"{answered} Give the factory's own address, such as "
            "https://HOST/services/AgreementFactory."
        )
    checks = AgreementChecks(endpoint)
    read_templates = partial(checks.read_templates, first)
    results = [run_check("The factory gives its templates", _STANDARD, read_templates)]
    for rule, source, check in (*MESSAGE_CHECKS, *PROPERTY_CHECKS):
        results.append(run_check(rule, source, partial(check, endpoint)))
    talks = NegotiationChecks(endpoint, checks.templates)
    try:
        results += [
            run_check("A negotiation can be opened", _NEGOTIATION, talks.initiate),
            run_check("Advertise gets an empty answer", _NEGOTIATION, talks.advertise),
        ]
    finally:
        results.append(run_check("The negotiation can be terminated", _NEGOTIATION, talks.end))
    try:
        results += [
            run_check("An offer made from a template is admitted", _STANDARD, checks.create),
            run_check("The agreement has the offer's AgreementId", _STANDARD, checks.check_id),
            run_check("The agreement gives its terms", _STANDARD, checks.check_terms),
            run_check("The agreement is Observed", _STANDARD, checks.check_state),
        ]
    finally:
        results.append(run_check("The agreement can be terminated", _STANDARD, checks.end))
    return results
