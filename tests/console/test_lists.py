"""The lists of current and of ended agreements."""

import sqlalchemy as sa

from quartermaster.model.agreements.agreement import Offer
from quartermaster.services.agreements import lifetime
from quartermaster.services.agreements.booking import create_agreement
from tests.support import PASSWORD
from tests.support.busy_site import LONG_NAME
from tests.support.console import rows
from tests.support.parts import ALICE, BOB, DAY, MONDAY, once

LIST = "/console/agreements"


def names(page):
    return sorted(page.xpath("//td[@class='name']/a/text()"))


def test_a_row_has_its_quantity_recurrence_and_price_and_filters_narrow_the_list(busy, visitor):
    alice, olga = visitor("alice"), visitor("olga")
    (builds,) = rows(alice.get(f"{LIST}?find=OFFICE"))
    assert builds[2:4] == ["3 to 6 nodes of compute", "Weekdays"]
    (trial,) = rows(alice.get(f"{LIST}/ended?state=completed"))
    assert trial[:4] == ["Load trial", "Completed", "4 nodes of compute", "Once"]
    assert trial[-1] == "3.84 EUR"
    for query, expected in {
        "pool=gpu": ["Fine-tuning", "Model training"],
        "pool=gpu&tenant=bob": ["Model training"],
        "state=pending&pool=compute": ["Genome assembly"],
    }.items():
        assert names(olga.get(f"{LIST}?{query}")) == expected
    degraded = {row[0] for row in rows(olga.get(LIST)) if "Degraded" in row[2]}
    assert degraded
    assert set(names(olga.get(f"{LIST}?state=degraded"))) == degraded
    for path in (LIST, f"{LIST}/ended"):
        assert names(visitor("bob").get(f"{path}?tenant=alice")) == []


def test_ended_agreements_are_filtered_before_they_are_paged(site, clock, operator, monkeypatch):
    monkeypatch.setattr("quartermaster.console.agreements.PAGE_SIZE", 1)

    def book(name, tenant=ALICE, pool="compute", **terms):
        offer = Offer((once(1, pool=pool),), name=name, **terms)
        return create_agreement(site, tenant, offer, clock.now).key

    book("ran")
    book("100% of bob's", BOB, "storage")
    book("held", initial_termination=DAY)
    lifetime.terminate(site, ALICE, key := book("dropped"), None, clock.now)
    lifetime.destroy(site, ALICE, key, clock.now)
    clock.now = MONDAY + DAY
    operator.post("/console/sign-in", user="bob", password=PASSWORD)

    def found(address):
        page = operator.get(address)
        return names(page) + [
            n for link in page.xpath("//a[@rel='next']/@href") for n in found(link)
        ]

    for query, expected in {
        "state=completed": ["100% of bob's", "ran"],
        "state=lapsed": ["held"],
        "state=cancelled": ["dropped"],
        "state=destroyed": [],
        "find=%25": ["100% of bob's"],
        "find=RAN": ["ran"],
        "pool=storage": ["100% of bob's"],
        "pool=stor": [],
        "tenant=bob": ["100% of bob's"],
    }.items():
        assert sorted(found(f"{LIST}/ended?{query}")) == expected, query
    operator.get(f"{LIST}/ended?find=%00", 400)


def test_a_list_makes_no_query_for_each_row(busy, visitor):
    olga, asked = visitor("olga"), []

    def note(connection, cursor, statement, *rest):
        asked.append("FROM agreements" in statement)

    def queries(address, at_least):
        asked.clear()
        assert len(names(olga.get(address))) >= at_least
        return sum(asked)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        assert 0 < queries(LIST, 10) == queries(f"{LIST}?find=workshop", 1)
        assert 0 < queries(f"{LIST}/ended", 2) == queries(f"{LIST}/ended?find=trial", 1)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)


def test_a_long_name_pushes_no_column_off_the_list(busy, browse):
    page = browse("olga", viewport={"width": 900, "height": 800})
    page.goto(LIST)
    assert page.get_by_role("link", name=LONG_NAME).is_visible()
    card, last = page.locator(".listing"), page.get_by_role("columnheader", name="Price")
    outer, inner = card.bounding_box(), last.bounding_box()
    assert inner["x"] + inner["width"] <= outer["x"] + outer["width"] <= 900
