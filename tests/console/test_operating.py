import re
from dataclasses import replace
from datetime import timedelta

import pytest
from flask import Flask

from quartermaster.console import operator as operating
from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.services.accounts.management import audit_log
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.capacity.maintenance import list_windows
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
from tests.support.console import marked, rows, words
from tests.support.parts import ALICE, HOUR, MONDAY, once
from tests.support.priced import PRICED, market
from tests.support.settings import apply_settings

OPERATE = "/console/operate"
MAINTENANCE = f"{OPERATE}/maintenance"
WINDOW = {"pool": "compute", "start": "2027-02-01 10:00", "end": "2027-02-01 12:00", "amount": "8"}


@pytest.fixture
def book(site, clock):
    def book(part, name="job"):
        return create_agreement(site, ALICE, Offer((part,), name=name), clock.now, may_wait=True)

    return book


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
        ("", "Nothing is waiting"),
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
    assert "<b>yes Tenantalice" in words(operator.get(OPERATE))
    operator.post(f"{OPERATE}/approvals/{yes}/approve")
    assert "is Observed" in words(operator.post(f"{OPERATE}/approvals/{yes}/approve", 422))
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
    page = operator.post(MAINTENANCE, **WINDOW)
    ((agreement, tenant, effect, offered),) = rows(page)
    assert (agreement, tenant) == ("job, part main", "alice")
    assert effect == "degraded Keeps 2 nodes from Mon 1 Feb 2027, 10:00 to Mon 1 Feb 2027, 12:00"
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
    page = operator.post(MAINTENANCE, **WINDOW)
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
        assert marked(operator.post(MAINTENANCE, 422, **WINDOW | {name: text})) == {name: text}
    assert [*marked(operator.post(MAINTENANCE, 422, **WINDOW | {"pool": "gone"}))] == ["pool"]


def test_shares_and_balances_show_what_was_reserved_and_paid(site, clock, book, operator):
    apply_settings(site, replace(market(), sharing=PRICED.sharing))
    book(once(4))
    (share,) = rows(operator.get(f"{OPERATE}/shares?from=2027-02-01&to=2027-02-08"))
    assert share[1:4] == ["100 (6.0%)", "32 (1.9%)", "not reported"]
    assert marked(operator.get(f"{OPERATE}/shares?to=2020-01-01", 422)) == {"to": "2020-01-01"}
    page = operator.get(f"{OPERATE}/balances")
    assert [row[:2] for row in rows(page)] == [["alice", "92.00"], ["bob", "0.00"]]
    assert "put in 100.00, earned 8.00" in words(page)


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
