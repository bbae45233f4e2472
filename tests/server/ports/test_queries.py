"""GetResourcePropertyDocument and QueryResourceProperties."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from lxml import etree

from quartermaster.model import limits
from quartermaster.server.ports import properties
from quartermaster.wire.elements import add, new
from quartermaster.wire.namespaces import GLUE
from quartermaster.wire.queries.errors import QueryFailed
from quartermaster.wire.queries.xpath import Query, answer_query
from tests.support import PASSWORD
from tests.support.soap import GET_DOCUMENT, NS, Tenant, get, offer, query

STATE = "wsag:AgreementState/wsag:State"


def names(elements):
    return [etree.QName(element).localname for element in elements]


def canonical(elements):
    return [etree.tostring(element, method="c14n") for element in elements]


def test_the_document_holds_each_property_as_it_reads_alone(alice):
    address = alice.send(offer()).address
    for to, root in ((None, "AgreementFactoryProperties"), (address, "AgreementProperties")):
        (document,) = alice.send(GET_DOCUMENT, to).body
        assert document.tag == f"{{{NS['wsag']}}}{root}"
        known = alice.send(get("other:None"), to).description.partition("Ask for ")[2]
        known = known.rstrip(".").replace("wsrf-rl:", "rl:").split(", ")
        each = get(*known).replace(">", f' xmlns:glue="{GLUE.uri}">', 1)
        assert sorted(canonical(document)) == sorted(canonical(alice.send(each, to).body))
    assert names(document)[:4] == ["AgreementId", "Context", "Terms", "AgreementState"]
    assert canonical(alice.send(query("/"), address).body) == canonical([document])


def test_the_queries_that_clients_send_are_answered(alice):
    address = alice.send(offer()).address
    declared = f"declare namespace ws='{NS['wsag']}';"
    for xpath in (
        f"/wsag:AgreementProperties/{STATE}",
        STATE,
        "/*/*[local-name() = 'AgreementState']/*",
        f"{declared} $this/ws:AgreementState/ws:State",
    ):
        assert [state.text for state in alice.send(query(xpath), address).body] == ["Observed"]
    for xpath, text in {
        f"boolean(/*/{STATE} = 'Observed')": "true",
        "count(wsag:Terms//wsag:ServiceDescriptionTerm) * 1000000000": "5000000000",
        "concat(1 div 4, ' a:b() <é>')": "0.25 a:b() <é>",
        "-1 div 0": "-Infinity",
        "wsag:Terms/*/*[position() < 3]/@wsag:Name": "from\nuntil",
        "//wsag:Nothing": None,
    }.items():
        reply = alice.send(query(xpath), address)
        assert (reply.status, len(reply.body), reply.body.text) == (200, 0, text)


def test_a_prefix_is_the_callers_or_else_ours_and_values_keep_theirs(alice):
    address = alice.send(offer()).address
    own = query("qm:Terms", f'xmlns:qm="{NS["wsag"]}"')
    assert names(alice.send(own, address).body) == ["Terms"]
    assert names(alice.send(query("wsrf-rl:CurrentTime"), address).body) == ["CurrentTime"]
    (quantity,) = alice.send(query("wsag:Terms//qm:quantity"), address).body
    assert quantity.nsmap[quantity.get(f"{{{NS['xsi']}}}type").partition(":")[0]] == NS["qm"]


def test_a_query_sees_only_the_callers_agreements(alice):
    alice.send(offer())
    count = query("count(//qm:AgreementSummary)")
    bob = Tenant(alice.server, ("bob", PASSWORD))
    assert (alice.send(count).body.text, bob.send(count).body.text) == ("1", "0")


def test_a_bad_query_gets_the_standards_fault(alice):
    invalid, exslt = "InvalidQueryExpressionFault", 'xmlns:str="http://exslt.org/strings"'
    structured = query("X", 'Dialect="urn:example:sql"').replace(">X<", "><other:Select/><")
    for body, fault, words in (
        (structured, "UnknownQueryExpressionDialectFault", "REC-xpath-19991116"),
        (query(""), invalid, "not valid XPath"),
        (query("/*["), invalid, "not valid XPath"),
        (query("//unbound:Template"), invalid, "prefix"),
        (query("document('absent.xml')"), invalid, "function"),
        (query("str:padding (9)", exslt), invalid, "extension function"),
        (query("1" + "+1" * limits.QUERY_LENGTH), invalid, "8192 characters"),
        (query("count(1)"), "QueryEvaluationErrorFault", "type"),
    ):
        reply = alice.send(body)
        assert (names([reply.detail]), reply.fault_code) == ([fault], "Client")
        assert words in reply.description


def test_a_query_is_stopped_at_its_processor_time(alice, monkeypatch):
    monkeypatch.setattr(limits, "QUERY_SECONDS", 1)
    reply = alice.send(query("count(//*[" * 8 + "1" + "])" * 8))
    assert (reply.code, "1 s of processor time" in reply.description) == ("QueryFailed", True)


def test_a_query_is_stopped_at_its_memory_and_at_the_size_of_its_result():
    inner = document = new("document")
    for _ in range(8):
        inner = add(inner, "level")
    inner.text = "x" * 500_000
    with pytest.raises(QueryFailed, match="its memory"):
        answer_query(Query(f"concat({','.join(['string(/)'] * 800)})", {}), document)
    with pytest.raises(QueryFailed, match="more than the whole document"):
        answer_query(Query("//*", {}), document)


def test_many_small_results_fit_whatever_their_prefixes():
    document = new("document")
    for _ in range(5000):
        add(document, "item")
    assert len(answer_query(Query("*", {}), document)) == 5000


def test_an_account_runs_one_query_at_a_time_and_holds_up_no_other(alice, monkeypatch):
    started, may_end = Event(), Event()

    def answer(asked, document):
        if asked.expression == "'slow'":
            started.set()
            may_end.wait(60)
        return answer_query(asked, document)

    monkeypatch.setattr(properties, "answer_query", answer)
    monkeypatch.setattr(properties, "_WAIT_SECONDS", 0)
    with ThreadPoolExecutor(1) as thread:
        slow = thread.submit(alice.send, query("'slow'"))
        started.wait(60)
        others = [who.send(query("1")) for who in (alice, Tenant(alice.server, ("bob", PASSWORD)))]
        may_end.set()
    assert [reply.status for reply in (*others, slow.result())] == [429, 200, 200]
    assert alice.send(query("1")).status == 200
