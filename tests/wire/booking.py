"""Offers written as text, and replies checked against the official schemas."""

from quartermaster.wire.agreement.properties import read_agreement
from tests.support.official import check_officially
from tests.support.soap import constant, get, interval, term

_EVERYTHING = get(
    *("wsag:AgreementId", "wsag:Context", "wsag:Terms", "wsag:AgreementState"),
    *("wsag:ServiceTermState", "wsag:GuaranteeTermState", "rl:TerminationTime", "qm:Admission"),
)


def at(hour):
    return f"2040-01-02T{hour:02}:00:00Z"


def start(hour, name="app"):
    return term(
        "from", "qm:ReservationStartTimeTerm", f"<qm:startTime>{at(hour)}</qm:startTime>", name
    )


def end(hour, name="app"):
    return term("until", "qm:ReservationEndTimeTerm", f"<qm:endTime>{at(hour)}</qm:endTime>", name)


def resource(uri="pool:compute", refinements="", name="app"):
    content = f"<qm:resource>urn:quartermaster:{uri}</qm:resource>{refinements}"
    return term("where", "qm:ResourceDescriptionTerm", content, name)


def amount(value, name="app", deviations=""):
    return term("much", "qm:ReservationIntervalsTerm", interval(constant(value)) + deviations, name)


def part(name, value, uri="pool:compute", refinements="", hours=(9, 17)):
    times = start(hours[0], name) + end(hours[1], name)
    return times + resource(uri, refinements, name) + amount(value, name)


def among(compositor, *options):
    inner = "".join(f"<wsag:All>{option}</wsag:All>" for option in options)
    return f"<wsag:{compositor}>{inner}</wsag:{compositor}>"


def create(terms, context=""):
    return f"""<wsag:CreateAgreementInput><wsag:AgreementOffer><wsag:Context>
      <wsag:ServiceProvider>AgreementResponder</wsag:ServiceProvider>{context}</wsag:Context>
      <wsag:Terms><wsag:All>{terms}</wsag:All></wsag:Terms>
    </wsag:AgreementOffer></wsag:CreateAgreementInput>"""


def properties(tenant, terms, context=""):
    return tenant.send(_EVERYTHING, tenant.send(create(terms, context)).address)


def book(tenant, shared, terms, context=""):
    reply = properties(tenant, terms, context)
    check_officially(shared, reply.body)
    return read_agreement(reply.body)
