"""One good request for each operation."""

import re
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from quartermaster.model.accounts import Role
from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.billing.prices import Tariff
from quartermaster.services.accounts.management import set_role
from quartermaster.services.accounts.projects import add_project, join
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.services.capacity.pools import read_settings
from tests.support import Clock, soap
from tests.support.negotiating import item, offer_context
from tests.support.settings import apply_settings
from tests.support.signing import signer
from tests.support.soap import NS, constant, get, interval, offer, pmf

INITIATE = """<neg:InitiateNegotiationInput><neg:NegotiationContext>
  <neg:NegotiationType><neg:Negotiation/></neg:NegotiationType>
  <neg:ExpirationTime>2040-01-01T00:00:00Z</neg:ExpirationTime>
  <neg:AgreementResponder>NegotiationResponder</neg:AgreementResponder>
</neg:NegotiationContext></neg:InitiateNegotiationInput>"""
_AVAILABILITY = """<qmb:GetAvailability><qmb:pool>compute</qmb:pool>
  <qmb:startTime>2040-01-02T00:00:00Z</qmb:startTime>
  <qmb:endTime>2040-01-03T00:00:00Z</qmb:endTime></qmb:GetAvailability>"""
_STATEMENT = """<qmb:GetStatement><qmb:startTime>2020-01-01T00:00:00Z</qmb:startTime>
  <qmb:endTime>2040-01-03T00:00:00Z</qmb:endTime></qmb:GetStatement>"""
_JOIN = """<qmb:JoinProject><qmb:project>lab</qmb:project><qmb:user>bob</qmb:user>
  </qmb:JoinProject>"""
_BANK = Bank(funding=Funding(amount=Decimal(100), every=timedelta(days=1)))
_USAGE = """<qmb:ReportUsage><qmb:Usage><qmb:part>app</qmb:part>
  <qmb:sample time="2027-01-01T00:00:00Z" amount="1"/></qmb:Usage></qmb:ReportUsage>"""
_REVIEW = "<qmb:ReviewUsage><qmb:days>7</qmb:days></qmb:ReviewUsage>"
_ACQUIRE = "<qmb:Acquire><qmb:part>app</qmb:part><qmb:amount>1</qmb:amount></qmb:Acquire>"
_CREATE_TOKEN = """<qmb:CreateToken><qmb:name>{}</qmb:name><qmb:readOnly>true</qmb:readOnly>
  <qmb:lifetime>P1D</qmb:lifetime></qmb:CreateToken>"""
_RENEW = "<wsnt:Renew><wsnt:TerminationTime>P7D</wsnt:TerminationTime></wsnt:Renew>"
SIMPLE = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple"


def allow_calls(site, url):
    apply_settings(site, replace(read_settings(site), callback_urls=(url,)))


def subscription(url, topic="qm:Degraded", until="P1D", dialect=SIMPLE):
    return f"""<wsnt:Subscribe>
      <wsnt:ConsumerReference><wsa:Address>{url}</wsa:Address></wsnt:ConsumerReference>
      <wsnt:Filter>
        <wsnt:TopicExpression Dialect="{dialect}">{topic}</wsnt:TopicExpression>
      </wsnt:Filter>
      <wsnt:InitialTerminationTime>{until}</wsnt:InitialTerminationTime>
    </wsnt:Subscribe>"""


def _negotiate(create, constraints=""):
    terms = re.search("<wsag:AgreementOffer>(.*)</wsag:AgreementOffer>", create, re.S)[1]
    return f"""<neg:NegotiateInput><neg:NegotiationOffer neg:OfferId="1">
      {terms}{offer_context("compute", "Solicited")}
      <neg:NegotiationConstraints>{constraints}</neg:NegotiationConstraints>
    </neg:NegotiationOffer></neg:NegotiateInput>"""


def _issue_ticket(owner):
    """The body, and the address of a new negotiation that has an acceptable offer."""
    talks = owner.send(INITIATE, f"{owner.server}/services/NegotiationFactory").text("wsa:Address")
    reply = owner.send(_negotiate(offer(interval(constant(1)), pool="storage")), talks)
    id = reply.all("neg:NegotiationCounterOffer")[0].get(f"{{{NS['neg']}}}OfferId")
    return f"<qmb:IssueTicket><qmb:offerId>{id}</qmb:offerId></qmb:IssueTicket>", talks


def allow_project_requests(site):
    """Make alice an operator, and bob a member of a project, as the samples on projects need."""
    set_role(site, "alice", Role.OPERATOR)
    add_project(site, "lab", Clock().now)
    join(site, "lab", "bob", None, Clock().now)


def sample_requests(owner, site):
    """By port and operation, a body and its address. It makes one resource of each kind."""
    apply_settings(site, replace(read_settings(site), tariff=Tariff(currency="EUR", bank=_BANK)))
    demand = interval(pmf((1, 0.5), (4, 0.5)))
    running = offer(demand, start="2020-01-01T00:00:00Z", pool="storage")
    agreement, factory = owner.send(running).address, f"{owner.server}/services/AgreementFactory"
    owner.send(_ACQUIRE, agreement)
    allow_calls(site, inbox := f"{owner.server}/inbox")
    subscribe = subscription(inbox)
    subscribed = owner.send(subscribe, agreement).text("wsa:Address")
    opening = f"{owner.server}/services/NegotiationFactory"
    talks = owner.send(INITIATE, opening).text("wsa:Address")
    levels = interval(pmf((1, 0.9), (2, 0.1)), "PT9H") + interval(constant(0), "PT12H")
    create = offer(levels, zone="Europe/Berlin", end="2040-03-01T00:00:00Z").replace(
        "NONE", "DAILY"
    )
    negotiate = _negotiate(offer(interval(constant(11))), item("//qm:value", minInclusive=1))
    # A key that the tests share, since making one is slow.
    rotate_key(site, Clock().now, signer("site"))
    ticket = owner.send(*_issue_ticket(owner)).text("qmb:ticket")
    issue, holding = _issue_ticket(owner)
    owner.send(soap.DESTROY, ended := owner.send(running).address)
    owner.send(_CREATE_TOKEN.format("laptop"))
    ports = {
        ("AgreementFactory", factory): {
            "CreateAgreement": create,
            "CreatePendingAgreement": create.replace("CreateAgreement", "CreatePendingAgreement"),
            "GetResourceProperty": get("qm:AgreementSummary"),
            "GetMultipleResourceProperties": get("wsag:Template", "qm:AgreementSummary"),
            "GetResourcePropertyDocument": soap.GET_DOCUMENT,
            "QueryResourceProperties": soap.query("/*/*"),
            "GetAvailability": _AVAILABILITY,
            "Preview": f"""<qmb:Preview>
              <qmb:agreement>{agreement.rpartition("/")[2]}</qmb:agreement></qmb:Preview>""",
            "GetStatement": _STATEMENT,
            "GetHistory": "<qmb:GetHistory/>",
            "GetEndedAgreement": f"""<qmb:GetEndedAgreement>
              <qmb:agreement>{ended}</qmb:agreement></qmb:GetEndedAgreement>""",
            "ListProjects": "<qmb:ListProjects/>",
            "AddProject": "<qmb:AddProject><qmb:project>other</qmb:project></qmb:AddProject>",
            "JoinProject": _JOIN,
            "LeaveProject": _JOIN.replace("Join", "Leave"),
            "GetReport": "<qmb:GetReport/>",
            "CreateToken": _CREATE_TOKEN.format("nightly"),
            "ListTokens": "<qmb:ListTokens/>",
            "RevokeToken": "<qmb:RevokeToken><qmb:name>laptop</qmb:name></qmb:RevokeToken>",
            "GetNoticeSettings": "<qmb:GetNoticeSettings/>",
            "SetNoticeSettings": """<qmb:SetNoticeSettings><qmb:email>ada@example.org</qmb:email>
              <qmb:off>ending</qmb:off></qmb:SetNoticeSettings>""",
            "Subscribe": subscribe,
            "RedeemTicket": f"""<qmb:RedeemTicket><qmb:ticket>{ticket}</qmb:ticket>
              </qmb:RedeemTicket>""",
        },
        ("Agreement", agreement): {
            "GetResourceProperty": get("qm:AgreementVersion"),
            "GetMultipleResourceProperties": get("wsag:Terms", "wsag:AgreementState"),
            "GetResourcePropertyDocument": soap.GET_DOCUMENT,
            "QueryResourceProperties": soap.query("/*/*"),
            "SetTerminationTime": soap.renew("2039-01-01T00:00:00Z"),
            "ReportUsage": _USAGE,
            "ReviewUsage": _REVIEW,
            "Acquire": _ACQUIRE,
            "Release": _ACQUIRE.replace("Acquire", "Release"),
            "Subscribe": subscribe,
            "Terminate": soap.TERMINATE,
            "Destroy": soap.DESTROY,
        },
        ("Subscription", subscribed): {"Renew": _RENEW, "Unsubscribe": "<wsnt:Unsubscribe/>"},
        ("NegotiationFactory", opening): {"InitiateNegotiation": INITIATE},
        ("Negotiation", holding): {"IssueTicket": issue},
        ("Negotiation", talks): {
            "Negotiate": negotiate,
            "Advertise": negotiate.replace("NegotiateInput", "AdvertiseInput").replace(
                'OfferId="1"', 'OfferId="2"'
            ),
            "GetResourceProperty": get("neg:NegotiationOffer"),
            "GetMultipleResourceProperties": get("neg:NegotiationContext", "neg:NegotiationOffer"),
            "GetResourcePropertyDocument": soap.GET_DOCUMENT,
            "QueryResourceProperties": soap.query("/*/*"),
            "Terminate": "<neg:TerminateInput/>",
        },
    }
    return {
        (port, operation): (body, address)
        for (port, address), bodies in ports.items()
        for operation, body in bodies.items()
    }
