"""A whole run against one factory."""

from functools import partial

from quartermaster.conformance.endpoint import GET_TEMPLATES, Endpoint, envelope
from quartermaster.conformance.message_checks import MESSAGE_CHECKS
from quartermaster.conformance.results import Failed, Result, judge
from quartermaster.conformance.trial import Trial
from quartermaster.model.errors import InvalidRequest, NotAuthenticated

_STANDARD = "WS-Agreement (GFD.192)"


def check_factory(endpoint: Endpoint) -> list[Result]:
    """Raises if the endpoint cannot be tried at all."""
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
    trial = Trial(endpoint)
    results = [
        judge("The factory gives its templates", _STANDARD, partial(trial.read_templates, first)),
        *(judge(rule, source, partial(check, endpoint)) for rule, source, check in MESSAGE_CHECKS),
    ]
    try:
        results += [
            judge("An offer made from a template is admitted", _STANDARD, trial.create),
            judge("The agreement has the offer's AgreementId", _STANDARD, trial.check_id),
            judge("The agreement gives its terms", _STANDARD, trial.check_terms),
            judge("The agreement is Observed", _STANDARD, trial.check_state),
        ]
    finally:
        results.append(judge("The agreement can be terminated", _STANDARD, trial.end))
    return results
