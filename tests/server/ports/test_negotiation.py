"""Negotiation as plain XML over a socket, each message checked against the official schemas."""

from datetime import timedelta

import pytest

from tests.support import PASSWORD
from tests.support.negotiating import Negotiator, booked, commit, item, shapes
from tests.support.soap import Tenant, constant, get, interval, offer

FIVE = offer(interval(constant(5)), start="2040-01-02T16:00:00Z", end="2040-01-02T18:00:00Z")
START, VALUE = (
    "wsag:Terms//qm:startTime",
    "//wsag:ServiceDescriptionTerm[@wsag:Name='much']//qm:value",
)


@pytest.fixture
def talks(tenant, shared):
    assert tenant.send(offer()).address
    return Negotiator(tenant, shared)


def test_an_answer_copied_into_create_agreement_commits(talks):
    later, *_ = talks.ask(FIVE)
    address = talks.send(commit(later, talks.address)).address
    assert booked(talks.send(get("wsag:Terms"), address).body) == ("17", "19", "5")
    assert talks.free() == ["10", "4", "5", "10"]


def test_the_whole_tree_and_the_templates_are_properties(talks):
    answers = talks.ask(FIVE)
    names = ("neg:NegotiationContext", "neg:NegotiableTemplate", "neg:NegotiationOffer")
    reply = talks.send(get(*names), talks.address)
    assert [len(reply.all(name)) for name in names] == [1, 2, 1 + len(answers)]
    assert reply.text("neg:AgreementFactoryEPR/wsa:Address").endswith("/services/AgreementFactory")


def test_when_nothing_fits_the_reply_says_why_and_advertises(talks):
    fixed = FIVE
    for term in ("StartTime", "Intervals"):
        fixed = fixed.replace(
            f"<qm:Reservation{term}Term>", f'<qm:Reservation{term}Term negotiability="Fixed">'
        )
    reply = talks.negotiate(fixed)
    assert len(reply.all("neg:Rejected")) == 1
    assert (reply.text("qm:largestFit"), len(reply.all("wsag:Template"))) == ("4", 2)


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        (item(VALUE, minInclusive=5), {("17", "19", "5"), ("07", "09", "5")}),
        (item(VALUE, minExclusive=4), {("17", "19", "5"), ("07", "09", "5")}),
        (item(START, enumeration="2040-01-02T16:00:00Z"), {("16", "18", "4")}),
        (
            item(
                "declare namespace r='urn:quartermaster:reservation:1';"
                "$this/wsag:AgreementOffer/wsag:Terms/wsag:All/*/r:ReservationStartTimeTerm",
                minExclusive="2040-01-02T07:00:00Z",
            ),
            {("17", "19", "5"), ("16", "18", "4")},
        ),
    ],
)
def test_a_required_item_bounds_the_answers(talks, constraint, expected):
    assert shapes(talks.ask(FIVE, constraints=constraint)) == expected


@pytest.mark.parametrize("path", ["count(//*)", "//qm:timeZone", "wsag:Terms", "//nowhere:a", ""])
def test_an_item_that_cannot_be_honoured_is_a_fault_unless_optional(talks, path):
    assert (
        "cannot honour" in talks.negotiate(FIVE, constraints=item(path, minInclusive=1)).description
    )
    assert talks.ask(FIVE, constraints=item(path, "Optional", minInclusive=1))


def test_a_bad_commit_says_which_and_leaks_nothing(talks, server, clock):
    later, *_ = talks.ask(FIVE)
    held, good = talks.free(), commit(later, talks.address)
    assert talks.send(good.replace(">5<", ">6<")).code == "OfferAltered"
    assert talks.send(good.replace("site-", "none-")).code == "OfferUnknown"
    assert Tenant(server, ("bob", PASSWORD)).send(good).code == "OfferUnknown"
    assert talks.negotiate(FIVE, to="site-0").code == "OfferUnknown"
    assert talks.free() == held
    clock.advance(timedelta(minutes=5))
    assert talks.send(good).code == "OfferExpired"
    assert talks.free() == ["10", "4", "10"]


def test_an_extension_marked_noncritical_still_commits_once(talks):
    good = commit(talks.ask(FIVE)[0], talks.address)
    wrapped = good.replace(
        "<neg:NegotiationExtension>", "<wsag:NoncriticalExtension><neg:NegotiationExtension>"
    )
    wrapped = wrapped.replace(
        "</neg:NegotiationExtension>", "</neg:NegotiationExtension></wsag:NoncriticalExtension>"
    )
    assert talks.send(wrapped).address
    assert talks.send(good).code == "OfferUsed"


def test_terminating_frees_the_holds_and_only_the_owner_can(talks, server):
    talks.ask(FIVE)
    bob = Tenant(server, ("bob", PASSWORD))
    assert bob.send("<neg:TerminateInput/>", talks.address).code == "ResourceUnknown"
    assert talks.send("<neg:TerminateInput/>", talks.address).status == 200
    assert talks.free() == ["10", "4", "10"]
    assert talks.negotiate(FIVE).code == "ResourceUnknown"


def test_a_renegotiation_keeps_the_address_and_adds_a_version(tenant, shared):
    address = tenant.send(offer()).address
    talks = Negotiator(tenant, shared, agreement=address)
    (answer,) = talks.ask(offer(interval(constant(9))))
    assert talks.send(commit(answer, talks.address)).code == "InvalidOffer"
    assert talks.send(commit(answer, talks.address, address)).address == address
    versions = talks.send(get("qm:AgreementVersion"), address).body
    assert [booked(version)[2] for version in versions] == ["6", "9"]


def test_an_unknown_critical_extension_stops_a_round(talks):
    assert "other}Rule is unknown" in talks.negotiate(FIVE, extensions="<other:Rule/>").description
