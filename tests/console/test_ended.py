from quartermaster.model.agreements.agreement import Offer
from quartermaster.services.agreements import lifetime
from quartermaster.services.agreements.booking import create_agreement
from tests.support.parts import ALICE, MINUTE, once

PAGE = "/console/agreements/"


def destroyed(site, clock, name):
    key = create_agreement(site, ALICE, Offer((once(1),), name=name), clock.now).key
    lifetime.destroy(site, ALICE, key, clock.now)
    clock.advance(MINUTE)
    return key


def test_only_the_owner_pages_through_its_ended_agreements(site, clock, visitor, monkeypatch):
    monkeypatch.setattr("quartermaster.console.agreements.PAGE_SIZE", 2)
    key, *_ = [destroyed(site, clock, name) for name in ("<b>one", "two", "three")]
    alice, bob = visitor("alice"), visitor("bob")
    first = alice.get(f"{PAGE}ended")
    assert first.xpath("//tbody//a/text()") == ["three", "two"]
    second = alice.get(first.xpath("//a[@rel='next']/@href")[0])
    assert second.xpath("//tbody//a/text()") == ["<b>one"]
    assert not second.xpath("//a[@rel='next']")
    assert ", destroyed" in alice.get(PAGE + key).text_content()
    assert not bob.get(f"{PAGE}ended").xpath("//tbody")
    bob.get(PAGE + key, 404)


def test_the_audit_log_names_an_ended_agreement(site, clock, operator):
    destroyed(site, clock, "Training")
    page = operator.get("/console/operate/audit?actor=alice")
    assert page.xpath("//td[@data-label='Subject']/a/text()") == ["Training"] * 2
