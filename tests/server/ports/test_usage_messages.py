import pytest

from quartermaster.model import limits
from quartermaster.wire.validation import check_message
from tests.support.soap import offer

NOW = "2027-01-01T00:00:00Z"
REVIEW = "<qmb:ReviewUsage/>"


def report(*samples):
    content = "".join(f'<qmb:sample time="{time}" amount="{amount}"/>' for time, amount in samples)
    usage = f"<qmb:Usage><qmb:part>app</qmb:part>{content}</qmb:Usage>"
    return f"<qmb:ReportUsage>{usage}</qmb:ReportUsage>"


def test_a_review_with_a_share_and_a_correction_follows_the_schema(tenant, clock):
    address = tenant.send(offer(start=NOW)).address
    clock.now = clock.now.replace(day=3)
    check_message(tenant.send(report((NOW, 7), ("2027-01-02T09:00:00+01:00", 8)), address).body)
    reply = tenant.send(REVIEW, address)
    check_message(reply.body)
    assert (reply.text("qmb:abovePeak"), reply.text("qmb:Share/qmb:served")) == ("2", "8")
    assert reply.all("qmb:Correction/wsag:Terms")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([(NOW, -1)], "amount -1"),
        ([(NOW, "NaN")], "must be a number"),
        ([(NOW, "INF")], "must be a number"),
        ([(NOW, "1,5")], "Write it like"),
        ([("2027-01-01T00:00:00", 1)], "no offset"),
        ([(NOW, 1)] * limits.SAMPLES, "the limit is 1 to 10000"),
    ],
)
def test_a_bad_report_names_its_cause_and_stores_nothing(alice, bad, cause):
    address = alice.send(offer(start=NOW)).address
    reply = alice.send(report((NOW, 1), *bad), address)
    assert reply.code == "InvalidRequest"
    assert cause in reply.description
    assert alice.send(REVIEW, address).text("qmb:samples") == "0"
