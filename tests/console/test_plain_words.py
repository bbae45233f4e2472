"""Every page that links lead to is in plain words."""

import re
from collections import Counter
from datetime import timedelta
from decimal import Decimal
from urllib.parse import parse_qsl, urldefrag, urlsplit

import pytest
from lxml import html

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.billing.money import describe_money
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.occurrences import moving
from quartermaster.model.time.text import describe_shift
from quartermaster.model.units import describe_amount
from quartermaster.services.agreements.booking import create_agreement
from tests.support.parts import ALICE, DAY, HOUR, MONDAY, daily, once

JARGON = {
    "a word of the protocol": r"\b(Observed|Terminated|NotReady|NotDetermined|PMF|prob|spikes?)\b",
    "an ISO duration": r"\bP(\d+D(T\d\w*)?|T[\d.]+[HMS]\w*)\b",
    "a time in another zone or form": r"\d\d:\d\d(:[\d.]+)?(Z| UTC|\+00:00)|\d-\d\dT\d\d",
    "a plural after 1": r"(?<![\d.,:])\b1 (nodes|GPUs|hours|days|minutes|parts|agreements)\b",
    "a number with many decimals": r"\b[1-9]\d*\.\d{4,}|\b0\.0*[1-9]\d{4,}|\de[+-]\d\d",
    "money without two decimals": r"(?<![\d.,])[1-9][\d,]*(\.\d|\.\d{3,})? EUR|-0\.00\b",
    "a bare key": r"\b[0-9a-f]{32}\b",
    "a distribution as it is typed": r"\b\d+:0\.\d+",
    "a Python value": r"[a-z] None[.,]|\b(of|to|by|from) None|Decimal\(|<built-in|\bnan\b",
}
_KEY = re.compile("[0-9a-f]{32}|[0-9a-f]{8}$")
# A field's hint may show what can be typed in it.
_EXAMPLE = re.compile(r"\d+:0\.\d+|\d+ EUR")
# Of pages that differ only in a key or in the values of their query. Agreements are all read.
_OF_EACH_KIND = 2


def jargon_in(text):
    return [
        f"{name}: {text[max(found.start() - 40, 0) : found.end() + 20]!r}"
        for name, pattern in JARGON.items()
        if (found := re.search(pattern, text))
    ]


def read_aloud(page):
    """Return a page's text and labels, without what is meant to be typed or copied."""
    for each in page.xpath("//code | //pre | //textarea | //script | //*[@data-syntax]"):
        each.drop_tree()
    for hint in page.xpath("//*[@class='field']//*[@class='hint']/text()/.."):
        hint.text = _EXAMPLE.sub("", hint.text or "")
    pieces = page.xpath("//body//text() | //title/text() | //@aria-label | //@title")
    return " ".join(" ".join(pieces).split())


def crawl(visitor):
    """Yield the address and the answer of each page that links lead to."""
    waiting, seen, kinds = ["/"], {"/"}, Counter()
    for address in waiting:
        answer = visitor.session.get(visitor.base + address)
        if not answer.headers["Content-Type"].startswith("text/html"):
            continue
        page = html.fromstring(answer.text)
        for link in (urldefrag(each).url for each in page.xpath("//a/@href")):
            link = urlsplit(address).path + link if link.startswith("?") else link
            path, query = urlsplit(link)[2:4]
            is_agreement = re.fullmatch("/console/agreements/[0-9a-f]{32}", link)
            kind = link if is_agreement else (_KEY.sub("", path), *sorted(dict(parse_qsl(query))))
            if link.startswith("/") and link not in seen and kinds[kind] < _OF_EACH_KIND:
                seen.add(link)
                kinds[kind] += 1
                waiting.append(link)
        yield address, answer.status_code, page


@pytest.mark.parametrize("user", ["alice", "olga"])
def test_every_page_opens_and_is_in_plain_words(busy, site, clock, visitor, user):
    create_agreement(site, ALICE, Offer((once(1, 24 * 20, 24 * 21),)), clock.now)
    reader = visitor(user)
    reader.session.cookies.set("zone", "Europe/Berlin")
    read, faults = set(), []
    for address, status, page in crawl(reader):
        read.add(address)
        text = read_aloud(page)
        faults += [f"{address}: status {status}"] if status != 200 else []
        faults += (f"{address}: {each}" for each in jargon_in(text))
        if user == "alice" and (other := re.search(r"\b(bob|carol|olga|climate)\b", text)):
            faults.append(f"{address}: names {other[0]}")
    assert not faults, "\n".join(faults)
    assert {f"/console/agreements/{busy[id]}" for id in ("render", "trial", "builds")} <= read


@pytest.mark.parametrize(
    "text",
    [
        "It is Observed",
        "Starts PT7H later",
        "short by 1 nodes",
        "has a spike outside its start and end",
        "The prob of a PMF tuple is 95",
        "868.280235",
        "12.5 EUR",
        "0cd904d69cd1b3315e6fc4337cedb9a3",
        "from 2027-02-01 17:00 UTC",
        "2:0.95, 8:0.05",
    ],
)
def test_the_check_finds(text):
    assert jargon_in(text)


@pytest.mark.parametrize(
    ("amount", "text"),
    [
        ("868.280235", "868.29 EUR"),
        ("1234.5", "1,234.50 EUR"),
        ("-0", "0.00 EUR"),
        ("-0.001234", "-0.0013 EUR"),
        ("0.009999", "0.01 EUR"),
        ("-0.009999", "-0.01 EUR"),
    ],
)
def test_money_has_two_decimals_unless_they_would_say_nothing(amount, text):
    assert describe_money(Decimal(amount), "EUR") == text


def test_amounts_and_shifts():
    units = ("nodes", "GPUs", "Mbps", "Gbit/s", "GiB")
    assert [describe_amount(1, each)[2:] for each in units] == ["node", "GPU", *units[2:]]
    assert describe_amount(2.004, "nodes") == "2 nodes"
    assert describe_shift(31.5 * HOUR) == "1 day 7 hours"
    assert describe_shift(timedelta(seconds=1668.87)) == "27 minutes 48 seconds"


def test_refusals_are_in_plain_words():
    with pytest.raises(InvalidOffer) as outside:
        moving(daily(2, days=2), MONDAY + 9 * HOUR, MONDAY + 9 * DAY)
    with pytest.raises(InvalidOffer) as percent:
        Pmf(((2, 95), (8, 5)))
    assert "outside its start and end" in str(outside.value)
    assert jargon_in(f"{outside.value} {percent.value}") == []
