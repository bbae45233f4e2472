import logging

import pytest

from quartermaster.model import limits
from quartermaster.services.agreements.queries import history
from tests.support.soap import (
    SOAP11,
    constant,
    envelope,
    get,
    interval,
    offer,
    pmf,
    quantity,
    renew,
    term,
)

ONE = constant(1)
END = term("again", "qm:ReservationEndTimeTerm", "<qm:endTime>infinity</qm:endTime>")
HOLD = "<qm:InitialTerminationTime>PT1M</qm:InitialTerminationTime>"
ZONES = '<qm:ZoneRule relation="same"><qm:part>app</qm:part><qm:part>db</qm:part></qm:ZoneRule>'
MANY = limits.PMF_POINTS + 1


def refined(refinement):
    return offer().replace("</qm:resource>", f"</qm:resource>{refinement}")


# Each offer, under what its fault must say.
BAD_OFFERS = {
    'term "much": The probabilities sum to 0.8': offer(interval(pmf((1, 0.5), (2, 0.3)))),
    "constant is NaN": offer(interval(constant("NaN"))),
    "The probability of 1 is NaN": offer(interval(pmf((1, "NaN")))),
    "constant is inf": offer(interval(constant("INF"))),
    "constant is -1": offer(interval(constant(-1))),
    "from 0 to 1e+18": offer(interval(constant("1e19"))),
    'value "1,5" is not valid': offer(interval(constant("1,5"))),
    "like 2.5": offer(interval(constant("1e"))),
    "starts 1 hour before its period": offer(interval(ONE, "-PT1H")),
    'Part "app", term "much": intervalStart "1h"': offer(interval(ONE, "1h")),
    'intervalStart "P1M" counts months': offer(interval(ONE, "P1M")),
    "two intervals with the offset 1 hour": offer(interval(ONE, "PT1H") + interval(ONE, "PT60M")),
    "is not after startTime": offer(end="2040-01-01T00:00:00Z"),
    "startTime 2040-01-02T09:00:00 has no offset": offer(start="2040-01-02T09:00:00"),
    "years 1 and 9999": offer(end="12040-01-02T09:00:00Z"),
    "or infinity": offer(end="never"),
    "duplicate qm:ReservationEndTimeTerm": offer(more_terms=END),
    'Part "db" has no qm:ReservationStartTimeTerm': offer(more_terms=END.replace("app", "db")),
    'Did you mean "compute"': offer(pool="compte"),
    "names no pool": offer().replace("urn:quartermaster:pool:", ""),
    '"furlongs" do not convert': offer(interval(constant(1, 'units="furlongs"'))),
    'Did you mean "Europe/Berlin"': offer(zone="Europe/Berln"),
    "xsi:type is missing or unknown": offer(interval("<qm:quantity/>")),
    "one of qm:ConstantQuantityType": offer(interval(quantity("Gamma", ""))),
    "like PT90M": offer(interval(ONE, f"P{'9' * 30}D")),
    "like 2040-01-02T09:00:00Z": offer(start=f"{'9' * 30}-01-02T09:00:00Z"),
    'Did you mean "qm:ReservationEndTimeTerm"': offer().replace("EndTimeTerm", "EndTerm"),
    "other}ReservationEndTimeTerm is not a term": offer(more_terms=END.replace("qm:", "other:")),
    'term "again": this is a duplicate': offer(
        more_terms=f"<wsag:ExactlyOne>{END}</wsag:ExactlyOne>"
    ),
    'names "db", which is no part': offer(context=ZONES),
    'relation="same" or "different"': offer(context=ZONES.replace("same", "near")),
    "no amount": refined('<qm:require attribute="memory" test="atLeast" value="lots"/>'),
    "like <qm:require": refined('<qm:require attribute="memory" test="above" value="1"/>'),
    '"memory" is a duplicate': refined('<qm:each dimension="memory" value="1"/>' * 2),
    "5% is 0.05": offer(interval(ONE) + "<qm:trend><qm:perMonth>5</qm:perMonth></qm:trend>"),
    "limit of 128 foreign": offer(context="<other:Note/>" * 129),
    "limit of 5000 elements": offer(context=f"<other:Note>{'<a/>' * 5000}</other:Note>"),
    "critical extension {urn:example:other}Must": offer(extensions="<other:Must/>"),
    "duplicate qm:InitialTermination.": offer(context=HOLD.replace("Time", "")),
    "duplicate qm:InitialTerminationTime": offer(context=HOLD * 2),
    "set ServiceProvider": offer().replace("AgreementResponder", "AgreementInitiator"),
    "wsag:AgreementOffer": "<wsag:CreateAgreementInput/>",
    "limit is 1 to 4096": offer(interval(pmf(*[(n, 1 / MANY) for n in range(MANY)]))),
    "limit is 10000": offer("".join(interval(ONE, f"PT{n}S") for n in range(10_001))),
    "limit of 256": offer(more_terms="".join(END.replace("app", f"p{n}") for n in range(256))),
    "term \"much\": Element 'qm:tuple'": offer(interval(pmf(*[("x", 1)] * 20_000))),
}

LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
BAD_MESSAGES = {
    "empty": ("", "not well-formed"),
    "cut short": (envelope(offer())[:-40], "not well-formed"),
    "json": ('{"nodes": 6}', "not well-formed"),
    "control character": (envelope("\x01"), "not well-formed"),
    "dtd": ("<!DOCTYPE e>" + envelope(offer()), "DTD"),
    "entity": ('<!DOCTYPE e [<!ENTITY p "compute">]>' + envelope(offer(pool="&p;")), "DTD"),
    "entity bomb": (f'<!DOCTYPE e [<!ENTITY e0 "ha">{LAUGHS}]>' + envelope("&e9;"), "DTD"),
    "deep": (envelope("<a>" * 47 + "</a>" * 47), "depth limit of 48"),
    "very deep": (envelope("<a>" * 5000 + "</a>" * 5000), "depth limit of 48"),
    "no envelope": ("<offer/>", "Send a SOAP Envelope"),
    "no body": (f'<Envelope xmlns="{SOAP11}"/>', "Body"),
    "empty body": (envelope(""), "exactly one element"),
    "two requests": (envelope(offer() * 2), "exactly one element"),
    "other namespace": (envelope("<other:CreateAgreementInput/>"), "does not serve"),
    "other port": (envelope("<rl:Destroy/>"), "does not serve wsrf-rl:Destroy"),
    "undeclared prefix": (envelope(get("nope:Template")), "prefix"),
}


@pytest.fixture(autouse=True)
def _nothing_is_logged(caplog):
    yield
    assert [r for r in caplog.get_records("call") if r.levelno >= logging.WARNING] == []


@pytest.mark.parametrize("cause", BAD_OFFERS)
def test_a_bad_offer_is_refused_with_its_cause_and_nothing_is_stored(alice, site, clock, cause):
    reply = alice.send(BAD_OFFERS[cause])
    assert (reply.status, reply.fault_code, reply.code) == (500, "Client", "InvalidOffer")
    assert cause in reply.description
    assert history(site, clock.now) == []


@pytest.mark.parametrize("case", BAD_MESSAGES)
def test_a_bad_message_is_refused_with_its_cause_and_nothing_is_stored(alice, site, clock, case):
    message, cause = BAD_MESSAGES[case]
    reply = alice.post(message.encode())
    assert (reply.status, reply.fault_code, reply.code) == (500, "Client", "InvalidRequest")
    assert cause in reply.description
    assert history(site, clock.now) == []


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_may_reach_the_limit_but_not_pass_it(alice, site, clock, chunked):
    def post(size):
        body = envelope(offer()).encode().ljust(size)
        return alice.post(iter([body]) if chunked else body)

    for excess in (1, 2):
        reply = post(limits.BODY_BYTES + excess)
        assert (reply.status, reply.fault_code) == (413, "Client")
        assert str(limits.BODY_BYTES) in reply.description
    assert history(site, clock.now) == []
    assert post(limits.BODY_BYTES).address


@pytest.mark.parametrize(
    ("value", "field"),
    [
        ("tomorrow", "RequestedTerminationTime"),
        ("2040-01-02T10:00:00", "RequestedTerminationTime"),
        ("P1M", "RequestedLifetimeDuration"),
    ],
)
def test_a_bad_termination_time_changes_nothing(alice, value, field):
    address = alice.send(offer()).address
    reply = alice.send(renew(value, field), address)
    assert reply.code == "InvalidRequest"
    assert field in reply.description
    kept = alice.send(get("rl:TerminationTime"), address)
    assert kept.text("rl:TerminationTime") == "2040-01-02T17:00:00Z"


@pytest.mark.parametrize("key", ["%00", "%01%FF", "%3Cb%3E", "k" * 2000], ids=len)
def test_an_odd_key_is_an_unknown_agreement(alice, key):
    reply = alice.send(get("wsag:Terms"), f"{alice.server}/services/Agreement/{key}")
    assert reply.code == "ResourceUnknown"
