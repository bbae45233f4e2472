"""Each page of a busy site: accessible, light and dark, at a phone's width, and by keyboard."""

from urllib.parse import urlsplit

import pytest

from quartermaster.services.accounts.tokens import create_token
from tests.support.parts import ALICE

AGREEMENTS, OPERATE = "/console/agreements", "/console/operate"
PAGES = {
    "alice": [
        "/",
        "/console/pools/compute",
        "/console/calendar",
        "/console/calendar/day?date=2027-02-15",
        "/console/calendar/feed",
        "/console/book",
        "/console/book?when=once&from=2027-03-02T09:00&until=2027-03-02T17:00&quantity=2",
        AGREEMENTS,
        f"{AGREEMENTS}/ended",
        f"{AGREEMENTS}/{{shop}}",
        f"{AGREEMENTS}/{{reanalysis}}",
        f"{AGREEMENTS}/{{render}}",
        f"{AGREEMENTS}/{{builds}}/occurrences",
        f"{AGREEMENTS}/{{builds}}/change",
        f"{AGREEMENTS}/{{workshop}}/change?quantity=2&review=1",
        f"{AGREEMENTS}/{{reanalysis}}/cancel",
        "/console/account",
        "/console/account/statement",
        "/console/tokens",
        "/console/tokens/revoke?name=ci",
        "/console/notices",
        "/console/password",
        "/console/pools/unknown",
        "/console/sign-in",
    ],
    "carol": [
        "/console/projects",
        "/console/projects/climate",
        "/console/projects/climate/statement",
        "/console/projects/climate/leave?member=bob",
    ],
    "olga": [
        "/console/pools/compute/tenants?at=2027-02-09T10:00",
        "/console/report",
        "/console/queue",
        OPERATE,
        f"{OPERATE}/approvals",
        f"{OPERATE}/maintenance",
        f"{OPERATE}/maintenance/preview?pool=compute&amount=16"
        "&start=2027-02-15T09:00&end=2027-02-15T17:00",
        f"{OPERATE}/maintenance/{{window}}/cancel",
        f"{OPERATE}/shares",
        f"{OPERATE}/balances",
        f"{OPERATE}/audit",
    ],
}
# Files and redirects.
NO_PAGES = {
    "static",
    "accounts.download",
    "projects.download",
    "calendars.feed",
    "signing_in.front_page",
    "kept_forms.resume",
    "oidc.start",
    "oidc.callback",
}
# A grid is one stop, within which the arrow keys move.
OUT_OF_REACH = """() => [...document.querySelectorAll("a,button,input,select,textarea,summary")]
    .filter(each => each.checkVisibility() && !each.disabled && each.ariaHidden !== "true")
    .filter(each => !each.closest("[role=grid]")?.querySelector("[tabindex='0']"))
    .filter(each => {
        each.focus({focusVisible: true, preventScroll: true});
        const rings = [each, each.closest("label"), each.nextElementSibling].filter(Boolean);
        const isMarked = rings.some(ring => getComputedStyle(ring).outlineStyle !== "none");
        return each.tabIndex < 0 || document.activeElement !== each || !isMarked;
    })
    .map(each => `not reached or not marked by keyboard: ${each.outerHTML}`)"""


def test_the_table_has_every_page(routes):
    served = {rule.endpoint for rule in routes.iter_rules() if "GET" in rule.methods}
    paths = (urlsplit(path).path for each in PAGES.values() for path in each)
    assert served == {routes.bind("").match(path)[0] for path in paths} | NO_PAGES


@pytest.mark.parametrize("user", PAGES)
def test_no_page_has_a_fault(busy, site, clock, server, browse, faults, user):
    create_token(site, ALICE, "ci", clock.now)
    page, fetched, found = browse(user), [], {}
    page.on("request", lambda request: fetched.append(request.url))
    for path in PAGES[user]:
        address = path.format(**busy)
        status = page.goto(address).status
        assert (page.url, status) == (server + address, 404 if "unknown" in path else 200)
        page.keyboard.press("Tab")
        found[path] = page.evaluate(OUT_OF_REACH) + faults(page)
    report = "\n".join(f"{path}: {fault}" for path, each in found.items() for fault in each)
    assert not report, report
    assert [url for url in fetched if not url.startswith(f"{server}/")] == []
