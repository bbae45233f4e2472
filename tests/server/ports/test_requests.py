"""The sample requests get the outcomes of the contract."""

from datetime import timedelta

from tests.support.negotiating import shapes
from tests.support.official import check_officially
from tests.support.soap import SOAP11, get


def test_the_sample_requests_in_order(shared, tenant, clock):
    sent = set()

    def send(number, to=None):
        (path,) = (shared / "requests").glob(f"{number:02}-*.xml")
        sent.add(path)
        return tenant.post(path.read_bytes().replace(SOAP11.encode(), tenant.soap.encode()), to)

    def refusal(number):
        reply = send(number)
        assert reply.code == "NoCapacity"
        return reply.description

    first = send(1).address
    assert send(1).address == first
    assert "16:00 UTC to 17:00 UTC; at most 4 fit" in refusal(2)
    assert send(3).address != send(4).address
    assert "probability 0.857," in refusal(5)
    assert "probability 0.95," in refusal(6)
    assert send(7).address
    assert refusal(8)
    clock.advance(timedelta(seconds=3))
    assert send(8).address
    assert tenant.send(get("wsag:Terms"), send(9).address).text("qm:value") == "10"
    assert '"storage"' in refusal(10)
    assert send(11).address
    assert send(12).address
    assert send(13).code == "InvalidOffer"
    assert [name.text for name in send(14).all("wsag:TemplateId")] == ["compute", "storage"]
    opened = send(20, f"{tenant.server}/services/NegotiationFactory")
    answered = send(21, opened.text("neg:CreatedNegotiationEPR/wsa:Address"))
    answers = answered.all("neg:NegotiationCounterOffer")
    assert shapes(answers) >= {("17", "19", "5"), ("16", "18", "4")}
    assert len(answered.all("neg:Acceptable")) == len(answers)
    for reply in (opened, answered):
        check_officially(shared, reply.body)
    assert send(30, first).text("wsag:State") == "Observed"
    assert send(31, first).text("rl:NewTerminationTime") == "2040-01-02T17:00:00Z"
    assert send(32, first).status == 200
    assert send(30, first).text("wsag:State") == "Terminated"
    assert send(33, first).status == 200
    assert send(30, first).all("r:ResourceUnknownFault")
    assert sent == set((shared / "requests").glob("*.xml"))
