from datetime import UTC, datetime, timedelta

from lxml import etree

from quartermaster.services.agreements.queries import history, read_any_agreement
from quartermaster.wire.agreement.properties import read_agreement, read_summary
from quartermaster.wire.agreement.templates import read_pool
from tests.support import POOLS
from tests.support.soap import NS, get, offer, renew

HOLD = "<qm:InitialTerminationTime>PT1M</qm:InitialTerminationTime>"
EVERYTHING = get(
    *("wsag:Name", "wsag:AgreementId", "wsag:Context", "wsag:Terms", "wsag:AgreementState"),
    *("rl:TerminationTime", "qm:Admission"),
)


def test_the_properties_say_all_that_is_stored(alice, site, clock):
    expiry = "<wsag:ExpirationTime>2040-01-02T12:00:00Z</wsag:ExpirationTime>"
    address = alice.send(offer(context=expiry + HOLD)).address
    agreement = read_agreement(alice.send(EVERYTHING, address).body)
    assert agreement == read_any_agreement(site, agreement.key, clock.now)
    assert agreement.expiration_time == datetime(2040, 1, 2, 12, tzinfo=UTC)
    assert agreement.termination_time == clock.now + timedelta(minutes=1)
    (summary,) = alice.send(get("qm:AgreementSummary")).body
    assert read_summary(summary) == (*history(site, clock.now), address)


def test_terms_are_observed_under_the_tenants_names(alice):
    reply = alice.send(get("wsag:Terms"), alice.send(offer()).address)
    terms = reply.all("wsag:ServiceDescriptionTerm")
    names = [term.get(f"{{{NS['wsag']}}}Name") for term in terms]
    assert names == ["from", "until", "where", "when", "much"]
    assert {term[0].get("commitment") for term in terms} == {"Observed"}


def test_terms_become_ready_at_the_start(alice, clock):
    address = alice.send(offer()).address

    def states():
        return [s.text for s in alice.send(get("wsag:ServiceTermState"), address).all("wsag:State")]

    assert states() == ["NotReady"] * 5
    clock.now = datetime(2040, 1, 2, 9, tzinfo=UTC)
    assert states() == ["Ready"] * 5
    alice.send("<wsag:TerminateInput/>", address)
    assert states() == ["Completed"] * 5


def test_a_hold_is_renewed_by_a_duration_and_committed_by_nil(alice):
    address = alice.send(offer(end="infinity", context=HOLD)).address
    renewed = alice.send(renew("PT1H", "RequestedLifetimeDuration"), address)
    assert renewed.text("rl:NewTerminationTime") == "2027-01-01T01:00:00Z"
    assert alice.send(renew(None), address).all("rl:NewTerminationTime[@xsi:nil='true']")


def test_an_unknown_property_is_refused_with_the_known_ones(alice):
    reply = alice.send(get("wsag:Template", "wsag:Templates"))
    assert reply.all("rp:InvalidResourcePropertyQNameFault")
    assert "Ask for wsag:Template, qm:AgreementSummary" in reply.description


def test_each_template_describes_its_pool_and_is_an_offer(alice):
    templates = alice.send(get("wsag:Template", "wsag:Template")).all("wsag:Template")
    assert tuple(map(read_pool, templates)) == POOLS
    for template in templates:
        content = "".join(etree.tostring(child, encoding=str) for child in template[:-1])
        filled = f"<wsag:AgreementOffer>{content}</wsag:AgreementOffer>"
        assert alice.send(
            f"<wsag:CreateAgreementInput>{filled}</wsag:CreateAgreementInput>"
        ).address
