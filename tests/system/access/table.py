"""Who may use each SOAP operation, command and page, on the project's things."""

from dataclasses import dataclass, replace
from urllib.parse import urlencode

from tests.support import PASSWORD
from tests.support.samples import INITIATE
from tests.support.soap import GET_DOCUMENT
from tests.system.access.project_site import COLLEAGUE, PROJECT

# It is done, for the project.
YES = "yes"
# It is done for the caller's own account: nothing of the project is shown or changed.
OWN = "own"
# The refusals, which show nothing of the project and change nothing at all.
NO, UNKNOWN, SIGN_IN = "not allowed", "unknown", "not signed in"
# A refusal too: the page leads back, and says why.
IGNORED = "done, and changes nothing"

_COLUMNS = (
    "viewer",
    "member",
    "manager",
    "read-only token",
    "operator",
    "outsider",
    "former member",
)


@dataclass(frozen=True)
class Rule:
    outcomes: dict
    # Whether those who may use it change the database. None: some do.
    writes: bool | None = False
    # Whether the answer, or the change, must name something of the project's.
    shows: bool = False


def rule(*outcomes, **effects):
    named = dict(zip(_COLUMNS, outcomes, strict=True))
    always = {
        "member's token": named["member"],
        "outsider who names it": NO,
        "former member's token": SIGN_IN,
        "revoked token": SIGN_IN,
        "expired token": SIGN_IN,
        "nobody": SIGN_IN,
    }
    return Rule(named | always, **effects)


def in_a_browser(rule):
    """No token opens the console, and a session cannot be switched to another's project."""
    tokens = {name: SIGN_IN for name in rule.outcomes if "token" in name}
    outsider = {"outsider who names it": rule.outcomes["outsider"]}
    return replace(rule, outcomes=rule.outcomes | tokens | outsider)


# fmt: off
#                viewer member manager read-only operator outsider former
ASK =       rule(OWN,   OWN,   OWN,    OWN,      OWN,     OWN,     OWN)
LIST =      rule(YES,   YES,   YES,    YES,      YES,     OWN,     OWN,     shows=True)
MONEY =     rule(YES,   YES,   YES,    YES,      OWN,     OWN,     OWN)
READ =      rule(YES,   YES,   YES,    YES,      YES,     UNKNOWN, UNKNOWN)
READ_OWN =  rule(YES,   YES,   YES,    YES,      UNKNOWN, UNKNOWN, UNKNOWN)
# A former member must name their own account, so that nothing lands on it by mistake.
BOOK =      rule(NO,    YES,   YES,    NO,       OWN,     OWN,     NO,      writes=True, shows=True)
REDEEM =    rule(NO,    YES,   YES,    NO,       NO,      NO,      NO,      writes=True)
ACT =       rule(NO,    YES,   YES,    NO,       YES,     UNKNOWN, NO,      writes=True)
CHANGE =    rule(NO,    YES,   YES,    NO,       UNKNOWN, UNKNOWN, NO,      writes=True)
MANAGE =    rule(NO,    NO,    YES,    NO,       YES,     NO,      NO,      writes=True)
OVERSEE =   rule(NO,    NO,    NO,     NO,       YES,     NO,      NO)
OPERATE =   rule(NO,    NO,    NO,     NO,       YES,     NO,      NO,      writes=True)
PERSONAL =  rule(OWN,   OWN,   OWN,    NO,       OWN,     OWN,     OWN,     writes=True)
CHOOSE =    rule(YES,   YES,   YES,    YES,      NO,      NO,      NO,      writes=None)
ALTER =     rule(NO,    YES,   YES,    NO,       NO,      UNKNOWN, NO,      writes=True)
# The person's own token, feed or session, which may be for the project.
KEY =       rule(YES,   YES,   YES,    NO,       OWN,     OWN,     OWN,     writes=True)
# fmt: on
SHOW, STATEMENT = replace(READ, shows=True), replace(MONEY, shows=True)


def but(rule, caller, outcome):
    return replace(rule, outcomes=rule.outcomes | {caller: outcome})


# A command looks its agreement up first, which a former member cannot.
ACT_BY_COMMAND, ALTER_BY_COMMAND = (but(each, "former member", UNKNOWN) for each in (ACT, ALTER))


def _at_factory(operation, **fields):
    content = "".join(f"<qmb:{name}>{text}</qmb:{name}>" for name, text in fields.items())
    return f"AgreementFactory {operation} <qmb:{operation}>{content}</qmb:{operation}>"


# By port and operation. The requests are those of `sample_requests`, unless one is given.
OPERATIONS = {
    "AgreementFactory CreateAgreement": BOOK,
    "AgreementFactory CreatePendingAgreement": BOOK,
    "AgreementFactory GetResourceProperty": LIST,
    "AgreementFactory GetMultipleResourceProperties": LIST,
    "AgreementFactory GetResourcePropertyDocument": LIST,
    "AgreementFactory QueryResourceProperties": LIST,
    "AgreementFactory GetAvailability": ASK,
    _at_factory("Preview", agreement="{booked}"): READ,
    "AgreementFactory GetStatement": STATEMENT,
    "AgreementFactory GetReport": LIST,
    "AgreementFactory Subscribe": BOOK,
    "AgreementFactory RedeemTicket": REDEEM,
    "AgreementFactory GetHistory": LIST,
    _at_factory("GetEndedAgreement", agreement="{ended}"): SHOW,
    _at_factory("ListProjects"): LIST,
    _at_factory("AddProject", project="biology"): OPERATE,
    _at_factory("JoinProject", project=PROJECT, user="otto", role="manager"): MANAGE,
    _at_factory("LeaveProject", project=PROJECT, user=COLLEAGUE): MANAGE,
    _at_factory("CreateToken", name="new"): PERSONAL,
    _at_factory("ListTokens"): ASK,
    _at_factory("RevokeToken", name="spare"): PERSONAL,
    "AgreementFactory GetNoticeSettings": ASK,
    "AgreementFactory SetNoticeSettings": PERSONAL,
    "Agreement GetResourceProperty": READ,
    "Agreement GetMultipleResourceProperties": READ,
    "Agreement GetResourcePropertyDocument": READ,
    "Agreement QueryResourceProperties": READ,
    "Agreement SetTerminationTime": ACT,
    "Agreement Terminate": ACT,
    "Agreement Destroy": ACT,
    "Agreement ReportUsage": ACT,
    "Agreement ReviewUsage": READ,
    "Agreement Acquire": ACT,
    "Agreement Release": ACT,
    "Agreement Subscribe": ALTER,
    "NegotiationFactory InitiateNegotiation": BOOK,
    "Negotiation Negotiate": CHANGE,
    "Negotiation Advertise": CHANGE,
    "Negotiation Terminate": CHANGE,
    "Negotiation GetResourceProperty": READ_OWN,
    "Negotiation GetMultipleResourceProperties": READ_OWN,
    "Negotiation GetResourcePropertyDocument": READ_OWN,
    "Negotiation QueryResourceProperties": READ_OWN,
    "Negotiation IssueTicket": CHANGE,
    "Subscription Renew": CHANGE,
    "Subscription Unsubscribe": CHANGE,
}
# The ways in that the WSDL leaves out.
FOR_WSAG4J = {
    f"AgreementFactory InitiateNegotiation {INITIATE}": BOOK,
    f"AgreementFactoryServiceGroup GetResourcePropertyDocument {GET_DOCUMENT}": ASK,
}

_TERMS = "--pool compute --quantity 1 --start 2040-03-01T09:00Z --duration 2h"
_JOB = (
    "scaling runs={files}/runs.csv --start 2040-03-01T00:00Z --by 2040-03-02T00:00Z --pool compute"
)
COMMANDS = {
    "pools": ASK,
    "availability compute --start 2040-02-01T00:00Z": ASK,
    f"quote {_TERMS}": BOOK,
    f"advise {_JOB} --book": BOOK,
    f"reserve {_TERMS}": BOOK,
    "bid compute 1 --start 2040-03-01T09:00Z --duration 2h": BOOK,
    f"ticket get {_TERMS}": BOOK,
    "ticket redeem {files}/ticket.xml": REDEEM,
    "list": LIST,
    "show {booked}": SHOW,
    "receipt {booked}": READ,
    "script {booked}": READ,
    "change {booked} --quantity 2": ALTER_BY_COMMAND,
    "renew {booked} --until 2040-02-01T10:00Z": ACT_BY_COMMAND,
    "cancel {booked}": ACT_BY_COMMAND,
    "acquire {running} 1": ACT_BY_COMMAND,
    "release {running} 1": ACT_BY_COMMAND,
    "usage report {running} {files}/usage.csv": ACT_BY_COMMAND,
    "usage show {running}": READ,
    "usage correct {running}": READ,
    "report": LIST,
    "entitlements": MONEY,
    "balance --statement --month 2027-01 --json": STATEMENT,
    "subscribe {url}/inbox": BOOK,
    "unsubscribe {subscription}": CHANGE,
    "show {ended}": SHOW,
    "list --ended": LIST,
    "project list": LIST,
    "project add biology": OPERATE,
    f"project join {PROJECT} otto": MANAGE,
    f"project leave {PROJECT} {COLLEAGUE}": MANAGE,
    "token create new": KEY,
    "token list": ASK,
    "token revoke spare": PERSONAL,
    "notices": ASK,
    "notices --off all": PERSONAL,
    "glue export": ASK,
    f"glue find {{files}}/glue.ldif {_TERMS}": BOOK,
}

_PASSWORDS = {
    "current-password": PASSWORD,
    "new-password": "new phrase",
    "repeated-password": "new phrase",
}
_MANAGE_PAGE = but(but(MANAGE, "outsider", UNKNOWN), "former member", UNKNOWN)

_ANY_AMOUNTS = "0+999+0+999+-999+999+0+EUR"
# A form's fields follow its path.
PAGES = {
    "GET /": ASK,
    "GET /console/resume": ASK,
    "GET /console/pools/compute": ASK,
    "GET /console/pools/compute/tenants?at=2040-02-01T10:00": OVERSEE,
    "GET /console/report": LIST,
    "GET /console/calendar?month=2040-02": LIST,
    "GET /console/calendar/day?date=2040-02-01": LIST,
    "GET /console/calendar/feed": ASK,
    "POST /console/calendar/feed": KEY,
    "GET /console/book": ASK,
    "GET /console/book?pool=compute&quantity=1&start=2040-03-01+09:00&length=2h": ASK,
    "POST /console/book/usage demand=file": rule(NO, OWN, OWN, NO, OWN, OWN, NO),
    "POST /console/book pool=compute&quantity=1&start=2040-03-01+09:00&length=2h "
    "&seen=0+1000+0+0+0+1000+0+EUR": BOOK,
    "GET /console/agreements": LIST,
    "GET /console/agreements/{booked}": SHOW,
    "GET /console/agreements/{booked}/change": READ,
    "GET /console/agreements/{booked}/occurrences": READ,
    f"POST /console/agreements/{{booked}}/change quantity=2&version=1&seen={_ANY_AMOUNTS}": but(
        ALTER, "operator", IGNORED
    ),
    "GET /console/agreements/{booked}/cancel": READ,
    f"POST /console/agreements/{{booked}}/cancel seen={_ANY_AMOUNTS}": ACT,
    "GET /console/account": STATEMENT,
    "GET /console/account/statement.csv": STATEMENT,
    "POST /console/sign-out": KEY,
    f"POST /console/project project={PROJECT}": CHOOSE,
    "GET /console/tokens": ASK,
    "POST /console/tokens name=new&expires=1d&access=write": PERSONAL,
    "GET /console/tokens/revoke?name=spare": ASK,
    "POST /console/tokens/revoke name=spare": PERSONAL,
    "GET /console/account/statement?month=2027-01": STATEMENT,
    "GET /console/notices": ASK,
    "POST /console/notices kind=turn": PERSONAL,
    "GET /console/password": ASK,
    f"POST /console/password {urlencode(_PASSWORDS)}": KEY,
    "GET /console/queue": replace(LIST, shows=False),
    "GET /console/projects": replace(LIST, shows=False),
    "POST /console/projects name=biology": OPERATE,
    f"POST /console/default-project project={PROJECT}": replace(READ_OWN, writes=True),
    f"GET /console/projects/{PROJECT}": SHOW,
    f"GET /console/projects/{PROJECT}/statement?month=2027-01": SHOW,
    f"GET /console/projects/{PROJECT}/statement.csv": SHOW,
    f"POST /console/projects/{PROJECT}/members user=otto&role=manager": _MANAGE_PAGE,
    f"POST /console/projects/{PROJECT}/role member={COLLEAGUE}&role=viewer": _MANAGE_PAGE,
    f"GET /console/projects/{PROJECT}/leave?member={COLLEAGUE}": replace(LIST, shows=False),
    f"POST /console/projects/{PROJECT}/leave?member={COLLEAGUE}": _MANAGE_PAGE,
    "GET /console/agreements/{ended}": SHOW,
    "GET /console/agreements/ended": LIST,
    "GET /console/operate": OVERSEE,
    "GET /console/operate/approvals": OVERSEE,
    "GET /console/operate/maintenance/preview?pool=gated&amount=1&open=on": OVERSEE,
    "GET /console/operate/maintenance/{window}/cancel": OVERSEE,
    "POST /console/operate/approvals/{pending}/approve": OPERATE,
    "POST /console/operate/approvals/{pending}/reject reason-{pending}=No": OPERATE,
    "GET /console/operate/maintenance": OVERSEE,
    "POST /console/operate/maintenance pool=gated&amount=1&end=2027-01-01+06:00": OVERSEE,
    "POST /console/operate/maintenance/{window}/cancel": OPERATE,
    "GET /console/operate/shares": OVERSEE,
    "GET /console/operate/balances": OVERSEE,
    "GET /console/operate/audit": OVERSEE,
}

# Each needs no session, and has this status without the secret that it takes.
OPEN_PAGES = {
    "GET /console/static/console.js": 200,
    "GET /console/": 303,
    "GET /console/sign-in": 200,
    "POST /console/sign-in": 422,
    "GET /console/oidc/start": 404,
    "GET /console/oidc/callback": 404,
    "GET /console/calendar.ics": 404,
}
