import re
from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from flask import Flask
from playwright.sync_api import expect

from quartermaster.console import operator as operating
from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.model.notices import NoticeKind, PersonalNotice
from quartermaster.model.sharing import Quota, Sharing
from quartermaster.services.accounts.management import audit_log
from quartermaster.services.agreements import lifetime
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.queries import history, read_any_agreement
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.health_windows import set_health_windows
from quartermaster.services.capacity.maintenance import list_windows
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.store.notifications.personal import Destination
from tests.support import POOLS
from tests.support.console import marked, rows, words
from tests.support.parts import ALICE, DAY, HOUR, MONDAY, once
from tests.support.priced import PRICED, market
from tests.support.settings import apply_settings

OPERATE = "/console/operate"
APPROVALS = f"{OPERATE}/approvals"
MAINTENANCE = f"{OPERATE}/maintenance"
WINDOW = {"pool": "compute", "start": "2027-02-01 10:00", "end": "2027-02-01 12:00", "amount": "8"}


@pytest.fixture
def book(site, clock):
    def book(part, name="job"):
        return create_agreement(site, ALICE, Offer((part,), name=name), clock.now, may_wait=True)

    return book


def preview(operator, status=200, **fields):
    return operator.get(f"{MAINTENANCE}/preview?{urlencode(WINDOW | fields)}", status)


def confirm(operator, page):
    fields = dict(page.get_element_by_id("preview").fields)
    return operator.post(MAINTENANCE, **fields)


def test_a_tenant_is_refused_on_every_route(visitor):
    app, alice, walked = Flask(__name__, static_folder=None), visitor("alice"), []
    app.register_blueprint(operating.pages)
    for rule in app.url_map.iter_rules():
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            page = getattr(alice, method.lower())(re.sub("<.*?>", "0" * 32, rule.rule), 403)
            assert "for the site's operators" in words(page)
            walked.append(method)
    assert {*walked} == {"GET", "POST"}


@pytest.mark.parametrize(
    ("tab", "text"),
    [
        ("", "Nothing needs attention"),
        ("/approvals", "Nothing is waiting"),
        ("/maintenance", "No maintenance is planned"),
        ("/shares", "no usage SLAs or quotas"),
        ("/balances", "has no bank"),
        ("/audit?actor=nobody", "No event matches"),
    ],
)
def test_an_empty_tab_says_why(operator, tab, text):
    page = operator.get(OPERATE + tab)
    assert text in words(page)
    assert page.xpath("//*[@class='tabs']/a[@aria-current]/@href") == [OPERATE + tab.split("?")[0]]


def test_decisions_are_made_once_and_audited_under_the_operators_name(site, clock, book, operator):
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    yes, no = book(once(2), "<b>yes").key, book(once(3), "no").key
    assert "<b>yes Tenantalice" in words(operator.get(APPROVALS))
    operator.post(f"{OPERATE}/approvals/{yes}/approve")
    assert "can be approved" in words(operator.post(f"{OPERATE}/approvals/{yes}/approve", 422))
    for reason in ("", "x" * 5000):
        typed = {f"reason-{no}": reason}
        assert marked(operator.post(f"{OPERATE}/approvals/{no}/reject", 422, **typed)) == typed
    page = operator.post(f"{OPERATE}/approvals/{no}/reject", **{f"reason-{no}": "Not now"})
    assert "Nothing is waiting" in words(page)
    decided = [read_any_agreement(site, key, clock.now) for key in (yes, no)]
    assert [(a.state, a.reason) for a in decided] == [
        (State.OBSERVED, None),
        (State.REJECTED, "Not now"),
    ]
    assert [(e.actor, e.subject) for e in audit_log(site, 2)] == [("bob", yes), ("bob", no)]


def test_maintenance_is_previewed_confirmed_and_cancelled(site, clock, book, operator):
    key = book(once(6, 9, 40)).key
    operator.session.cookies.set("zone", "Europe/Berlin")
    page = preview(operator)
    ((agreement, booked, _, outcome),) = rows(page)
    effect, offered = outcome.split(" Offered instead: ", 1)
    assert (agreement, booked.partition(",")[0]) == ("job alice", "6 nodes In compute")
    assert effect == "Degraded Keeps 2 nodes from Mon 1 Feb 2027, 10:00 to Mon 1 Feb 2027, 12:00"
    assert list_windows(site, clock.now) == []
    confirm(operator, page)
    (window,) = list_windows(site, clock.now)
    assert (window.start, window.amount) == (MONDAY + 9 * HOUR, 8)
    assert "from Mon 1 Feb 2027, 12:00 to" in offered
    assert "alice degraded" in words(operator.get("/console/calendar?month=2027-02"))
    assert "degraded" not in words(operator.get("/console/calendar/day?date=2027-02-02"))
    operator.post(f"{MAINTENANCE}/{window.key}/cancel")
    assert read_any_agreement(site, key, clock.now).degradations == ()
    assert [e.action for e in audit_log(site, 2, actor="bob")] == [
        "maintenance.plan",
        "maintenance.cancel",
    ]
    assert "no maintenance" in words(operator.post(f"{MAINTENANCE}/{window.key}/cancel", 422))


def test_a_confirmation_touches_nobody_that_its_preview_did_not_show(site, clock, book, operator):
    page = preview(operator)
    assert "touches no agreement" in words(page)
    book(once(6))
    page = confirm(operator, page)
    assert ("have changed" in words(page), list_windows(site, clock.now)) == (True, [])
    assert "is planned" in words(confirm(operator, page).find_class("good")[0])


def test_a_mistake_in_maintenance_is_marked_and_kept(operator):
    for name, text in [
        *(("amount", text) for text in ("0", "nan", "1,5", "2..3", "4 GiB", "11")),
        *(("end", text) for text in ("", "soon", "2027-02-01 09:00")),
        ("start", '"><b>'),
        ("reason", "x" * 5000),
    ]:
        assert marked(preview(operator, 422, **{name: text})) == {name: text}
    assert [*marked(preview(operator, 422, open="on"))] == ["end"]
    assert "10:00 on." in words(preview(operator, open="on", end=""))
    assert [*marked(operator.post(MAINTENANCE, 422, **WINDOW | {"pool": "gone"}))] == ["pool"]


def test_shares_and_balances_show_what_was_reserved_and_paid(site, clock, book, operator):
    apply_settings(site, replace(market(), sharing=PRICED.sharing))
    book(once(4))
    (share,) = rows(operator.get(f"{OPERATE}/shares?from=2027-02-01&to=2027-02-08"))
    assert share[1:4] == ["100 (6.0%)", "32 (1.9%)", "not reported"]
    assert marked(operator.get(f"{OPERATE}/shares?to=2020-01-01", 422)) == {"to": "2020-01-01"}
    page = operator.get(f"{OPERATE}/balances")
    assert [row[:2] for row in rows(page)] == [["alice", "92.00 EUR"], ["bob", "0.00 EUR"]]
    assert "put in 100.00 EUR, earned 8.00 EUR" in words(page)
    assert [row[0] for row in rows(operator.get(f"{OPERATE}/balances?tenant=LIC"))] == ["alice"]


def test_the_audit_log_is_filtered_and_paged_newest_first(site, operator):
    with site.writing() as records:
        for nth in range(60):
            records.audit.add("a&b", "test", f"<i>{nth}", at=MONDAY + timedelta(minutes=nth))
        records.commit()
    first = operator.get(f"{OPERATE}/audit?actor=a%26b")
    second = operator.get(first.xpath("//a[@rel='next']/@href")[0])
    assert [row[3] for row in rows(first) + rows(second)] == [f"<i>{n}" for n in range(59, -1, -1)]
    assert rows(operator.get(f"{OPERATE}/audit?actor=a%26b&page={10**30}")) == rows(second)
    assert len(rows(operator.get(f"{OPERATE}/audit?subject=<i>7"))) == 1
    assert len(rows(operator.get(f"{OPERATE}/audit?actor=a%26b&since=2027-02-01 00:58"))) == 2
    assert [*marked(operator.get(f"{OPERATE}/audit?actor=%00&since=x", 422))] == ["actor", "since"]


def test_a_quota_that_is_kept_is_not_shown_as_exceeded(site, book, operator):
    quota = Quota(tenant="alice", pool="compute", unit_hours=500, window=90 * DAY)
    apply_settings(site, replace(market(), sharing=Sharing(quotas=(quota,)), tariff=Tariff()))
    book(once(10, 72, 112))
    page = operator.get(f"{OPERATE}/shares?from=2027-02-01&to=2027-03-01")
    assert [cell.split()[0] for cell in rows(page)[0][1:3]] == ["500", "400"]
    (bar,) = page.xpath("//meter")
    assert float(bar.get("value")) / float(bar.get("max")) == pytest.approx(0.8, abs=1e-4)
    assert "No rule matches" in words(operator.get(f"{OPERATE}/shares?tenant=bob"))


def tiles(page):
    return [words(tile) for tile in page.find_class("tile")]


def test_the_first_tab_counts_what_needs_attention(busy, site, clock, visitor):
    olga = visitor("olga")
    degraded = [each for each in history(site, clock.now) if each.degraded]
    page = olga.get(OPERATE)
    assert tiles(page) == [
        "2 Waiting for approval",
        f"{len(degraded)} Degraded agreement{'s' * (len(degraded) > 1)}",
        "1 In the queue",
        "1 Maintenance now or within a week",
    ]
    listed = rows(page.get_element_by_id("degraded"))
    assert sum("Keeps" in row[1] for row in listed) == len(degraded) > 0
    lost = Maintenance(key="", pool="compute", start=clock.now, end=clock.now + HOUR, amount=30)
    set_health_windows(site, "compute", lambda _: [lost], clock.now)
    with site.writing() as records:
        watched = {
            "enforcement": {"compute": SlurmSetup(conf="/nonexistent/slurm.conf")},
            "meters": {"compute": PrometheusMeter(url=olga.base, query="up")},
        }
        for route, age in (("mail", HOUR), ("chat", HOUR / 60)):
            notice = PersonalNotice(
                kind=NoticeKind.STARTING,
                at=clock.now - age,
                tenant="alice",
                agreement_key=busy["shop"],
                title="Web shop",
                headline="starts soon",
                text="It starts soon.",
            )
            records.personal_outbox.add([Destination(route, "alice")], notice)
        records.settings.put(replace(records.settings.get(), **watched))
        records.commit()
    page = olga.get(OPERATE)
    assert tiles(page)[2:7] == [
        "1 Pool short or at risk",
        "1 Pool with lost nodes",
        "1 Pool with failing enforcement",
        "1 Silent meter",
        "1 Undelivered notice",
    ]
    assert "compute: It has 30 nodes out of service." in words(page.get_element_by_id("lost"))


def test_a_request_that_maintenance_has_cut_has_a_warning(busy, site, clock, browse):
    start = MONDAY + 12 * DAY
    maintenance.plan(site, "gpu", start, start + DAY, clock.now, amount=7, displace=True)
    page = browse("olga")
    page.goto(APPROVALS)
    cards = page.locator("section.card")
    expect(cards).to_have_count(2)
    expect(cards.filter(has_text="has been cut")).to_contain_text(["Keeps 1 GPU from Sat 13 Feb"])
    page.get_by_label("Tenant", exact=True).select_option("alice")
    page.get_by_role("button", name="Filter").click()
    expect(cards).to_have_count(1)
    page.get_by_role("button", name="Approve as cut").click()
    expect(page.get_by_role("alert")).to_contain_text("approved, but it is degraded")
    expect(page.get_by_text("Nothing that waits matches")).to_be_visible()


def test_maintenance_in_a_browser_does_once_what_its_preview_showed(busy, site, clock, browse):
    start, page = MONDAY + 40 * DAY + 9 * HOUR, browse("olga")
    part = once(10, 40 * 24 + 9, 40 * 24 + 12)
    key = create_agreement(site, ALICE, Offer((part,), name="job"), clock.now).key

    def windows():
        return [each.amount for each in list_windows(site, clock.now) if each.start == start]

    def plan(amount):
        return maintenance.plan(
            site, "compute", start, start + 3 * HOUR, clock.now, amount=amount, displace=True
        )[0]

    first = plan(10)
    page.goto(MAINTENANCE)
    page.get_by_label("Amount").fill("16")
    page.get_by_label("Start").fill("2027-03-13T09:00")
    page.get_by_label("End", exact=True).fill("2027-03-13T12:00")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("link", name="job").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("job")
    page.go_back()
    expect(page.locator("#preview")).to_contain_text("Keeps 6 nodes")

    # The same agreement is degraded as before, but keeps less.
    plan(4)
    button = page.get_by_role("button", name="Confirm the maintenance")
    button.click()
    expect(page.get_by_role("alert")).to_contain_text("The effects have changed")
    expect(page.locator("#preview")).to_contain_text("Keeps 2 nodes")
    assert sorted(windows()) == [4, 10]
    button.dblclick()
    expect(page.get_by_role("status")).to_contain_text("The maintenance is planned.")
    assert sorted(windows()) == [4, 10, 16]

    page.locator(f"a[href$='{first.key}/cancel']").click()
    expect(page.locator("#cancel")).to_contain_text("Restored: 1.")
    assert len(windows()) == 3
    page.get_by_role("button", name="Cancel the maintenance").click()
    expect(page.get_by_role("status")).to_contain_text("is cancelled")
    assert read_any_agreement(site, key, clock.now).degradations == ()


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_the_audit_log_is_found_by_name_id_or_pool(site, clock, book, operator):
    job = create_agreement(site, ALICE, Offer((once(6),), "id-7", name="My job"), clock.now)
    book(once(1, 30, 31), name="compute")
    span = MONDAY, MONDAY + DAY, clock.now
    window, _ = maintenance.plan(site, "compute", *span, displace=True)
    maintenance.cancel(site, window.key, clock.now)
    maintenance.plan(site, "storage", *span, amount=1, reason="1 of compute too")

    def actions(subject):
        page = operator.get(f"{OPERATE}/audit?{urlencode({'subject': subject})}")
        return [row[2] for row in rows(page)]

    for subject in ("My job", "id-7", job.key):
        assert actions(subject) == ["agreement.restored", "agreement.degraded", "agreement.create"]
    assert actions("compute") == ["maintenance.cancel", "maintenance.plan", "pool.apply"]
    assert actions("comp.*") == actions("(\\é[") == []


def test_the_audit_log_and_shares_in_a_browser(site, clock, operator, browse):
    quota = Quota(tenant="alice", pool="compute", unit_hours=500, window=90 * DAY)
    apply_settings(site, replace(market(), sharing=Sharing(quotas=(quota,)), tariff=Tariff()))
    create_agreement(site, ALICE, Offer((once(10, 72, 112),), "id-7", name="My job"), clock.now)
    maintenance.plan(site, "compute", MONDAY, MONDAY + HOUR, clock.now)
    page = browse("bob")
    page.goto(f"{OPERATE}/audit")
    for subject, actions in (
        ("My job", ["agreement.create"]),
        ("compute", ["maintenance.plan", "pool.apply"]),
        ("id-7", ["agreement.create"]),
    ):
        page.get_by_label("Subject").fill(subject)
        page.get_by_role("button", name="Filter").click()
        expect(page.locator("td[data-label=Action]")).to_have_text(actions)

    page.get_by_role("link", name="Shares").click()
    page.get_by_label("From").fill("2027-02-01T00:00")
    page.get_by_label("To", exact=True).fill("2027-03-01T00:00")
    page.get_by_role("button", name="Show").click()
    page.wait_for_url(re.compile("from=2027-02-01"))
    expect(page.locator("td[data-label=Entitled]")).to_contain_text("500 (")
    expect(page.locator("td[data-label=Reserved]")).to_contain_text("400 (")
    filled = page.get_by_role("meter").evaluate("bar => bar.value / bar.max")
    assert filled == pytest.approx(0.8, abs=1e-4)


def test_effects_that_change_while_agreements_give_way_get_a_warning(
    site, clock, book, operator, monkeypatch
):
    job, resolve = book(once(6)), maintenance.resolve_in_steps

    def after_its_tenant_has_left(*arguments):
        lifetime.terminate(site, ALICE, job.key, "", clock.now)
        return resolve(*arguments)

    monkeypatch.setattr(maintenance, "resolve_in_steps", after_its_tenant_has_left)
    page = confirm(operator, preview(operator))
    (warning,) = page.xpath("//*[@role='alert']")
    assert "the effects differ from the preview" in words(warning)
    assert len(list_windows(site, clock.now)) == 1
