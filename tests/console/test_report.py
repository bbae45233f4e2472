from quartermaster.model.billing.money import describe_money
from quartermaster.services.capacity import maintenance
from quartermaster.services.delivery.report import delivery_report
from tests.support.busy_site import NOW
from tests.support.console import marked, rows, words
from tests.support.parts import HOUR, MONDAY

PAGE = "/console/report"


def test_the_operator_gets_the_commands_figures_and_a_tenant_only_its_own(
    busy, site, clock, visitor
):
    maintenance.plan(site, "compute", NOW, NOW + 3 * HOUR, NOW, displace=True)
    clock.now = NOW + 4 * HOUR
    report = delivery_report(site, MONDAY, None, None, clock.now).pools[0]
    whole = visitor("olga").get(PAGE).get_element_by_id("pool-compute")
    assert "The promise of 99% was broken." in words(whole)
    assert f"Revenue was {describe_money(report.overbooking.revenue[0].total)} EUR" in words(whole)
    shown = {row[0]: [*map(float, row[2:4])] for row in rows(whole.find_class("tenants")[0])}
    assert shown == {
        each.tenant: [round(each.peak_unit_hours, 2), round(each.used_unit_hours, 2)]
        for each in report.tenants
    }
    assert shown.keys() == {"alice", "bob", "climate"}

    own = visitor("alice").get(PAGE)
    span = ["Wed 10 Feb 2027, 10:30", "Wed 10 Feb 2027, 13:30"]
    assert sorted(rows(own.find_class("shortfalls")[0])) == [
        ["builds", "alice", *span, "3 nodes", "The pool had lost capacity."],
        ["shop", "alice", *span, "2 nodes", "The pool had lost capacity."],
    ]
    assert "The promise of 99% was broken." in words(own)
    for hidden in ("bob", "search", "climate", "Revenue", "Booked peaks reached"):
        assert hidden not in words(own)


def test_the_last_day_counts_and_a_bad_span_is_explained(busy, visitor):
    alice = visitor("alice")
    page = alice.get(f"{PAGE}?first=2027-02-02&last=2027-02-02")
    assert "From Tue 2 Feb 2027, 00:00 to Wed 3 Feb 2027, 00:00." in words(page)
    assert "The promise of 99% was kept." in words(page)
    assert "at most 366 days" in words(alice.get(f"{PAGE}?first=2020-01-01", 422))
    assert "only the past" in words(alice.get(f"{PAGE}?first=2028-01-01&last=2028-01-02", 422))
    assert marked(alice.get(f"{PAGE}?first=soon", 422)) == {"first": "soon"}
