"""What other stacks and people write means the same as the clean form."""

import pytest

from tests.support.soap import constant, envelope, get, interval, offer, term


def recorded(tenant, body, field):
    return tenant.send(get("wsag:Terms"), tenant.send(body).address).text(field)


@pytest.mark.parametrize(
    "offset", ["PT90M", "PT1H30M", "PT5400S", "P0Y0M0DT1H30M0.0S", "\n PT90M "]
)
def test_equal_offsets_are_equal_however_they_are_spelt(alice, offset):
    assert recorded(alice, offer(interval(constant(1), offset)), "qm:intervalStart") == "PT1H30M"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2040-01-02T23:59:59.9999998Z", "2040-01-02T23:59:59.999999Z"),
        ("2040-01-02T24:00:00Z", "2040-01-03T00:00:00Z"),
        ("2040-01-02T20:00:00+05:45", "2040-01-02T14:15:00Z"),
        ("\n  2040-01-02T20:00:00Z\n", "2040-01-02T20:00:00Z"),
        (" infinity ", "infinity"),
    ],
)
def test_every_legal_spelling_of_a_time_is_taken(alice, written, meant):
    assert recorded(alice, offer(end=written), "qm:endTime") == meant


@pytest.mark.parametrize("value", ["6.0", "+6", "0.6E1", "\n 6 ", "<!-- nodes -->6"])
def test_every_legal_spelling_of_a_number_is_taken(alice, value):
    assert recorded(alice, offer(interval(constant(value))), "qm:value") == "6"


@pytest.mark.parametrize(
    ("declared", "codec"), [("UTF-8", "utf-8-sig"), ("UTF-16", "utf-16"), ("ISO-8859-1", "latin-1")]
)
def test_a_document_is_read_in_its_own_encoding(alice, declared, codec):
    body = offer().replace("<wsag:Context>", "<wsag:Name>Zoë &lt;b&gt;</wsag:Name><wsag:Context>")
    document = f'<?xml version="1.0" encoding="{declared}"?>\r\n{envelope(body)}'
    address = alice.post(document.encode(codec)).address
    assert alice.send(get("wsag:Name"), address).text("wsag:Name") == "Zoë <b>"


def test_prefixes_are_the_senders_choice(alice):
    document = envelope(offer()).replace("xmlns:qm=", "xmlns=").replace("qm:", "")
    address = alice.post(document.encode()).address
    assert alice.send(get("wsag:Terms"), address).text("qm:value") == "6"


def test_what_is_foreign_but_not_critical_is_passed_over(alice):
    body = offer(
        context='<other:Note id="a" href="#missing"/>',
        extensions="<wsag:NoncriticalExtension><other:Hint/></wsag:NoncriticalExtension>",
    )
    assert recorded(alice, body, "qm:value") == "6"


def test_terms_may_be_nested_in_all_and_the_recurrence_left_out(alice):
    content = "<qm:recurrence>NONE</qm:recurrence><qm:timeZone>UTC</qm:timeZone>"
    body = offer().replace(term("when", "qm:ReservationRecurrenceTerm", content), "")
    body = body.replace("<wsag:All>", "<wsag:All>" * 3).replace("</wsag:All>", "</wsag:All>" * 3)
    assert "Recurrence" not in body
    assert recorded(alice, body, "qm:recurrence") == "NONE"
