from playwright.sync_api import expect

from tests.support.console import rows


def test_a_tenant_sees_and_withdraws_its_own_requests(busy, visitor, browse):
    assert rows(visitor("alice").get("/console/queue")) == []
    olga = visitor("olga")
    ((place, _, tenant, asked, deadline, *_),) = rows(olga.get("/console/queue"))
    assert (place, tenant, deadline) == ("1", "bob", "Sun 14 Feb 2027, 10:29")
    assert "20 nodes of compute" in asked
    page = browse("bob")
    page.get_by_label("Project", exact=True).select_option("bob")
    page.get_by_role("button", name="Switch").click()
    page.get_by_role("link", name="Queue").click()
    page.get_by_role("link", name="Withdraw Genome assembly").click()
    assert len(rows(olga.get("/console/queue"))) == 1
    page.locator("main button.bad").click()
    expect(page.locator("main button.bad")).to_have_count(0)
    assert rows(olga.get("/console/queue")) == []
