import socket

import pytest
from lxml import etree
from werkzeug import Response

from tests.support import PASSWORD
from tests.support.soap import envelope
from tests.support.threads import serving

FACTORY = "/services/AgreementFactory"


def test_a_conforming_factory_gets_a_table_and_junit(run, server):
    line = f"conformance {server}{FACTORY}?wsdl --user alice --password-stdin --junit out.xml"
    table = run(line, stdin=PASSWORD)
    suite = etree.parse("out.xml").getroot()
    assert f"{len(suite)} passed, 0 failed, 0 skipped" in table
    assert "WS-I Basic Profile" in table
    assert (suite.get("tests"), suite.get("failures")) == (str(len(suite)), "0")


def test_a_failure_is_in_the_status_the_json_and_the_junit(run):
    fault = envelope("<s:Fault><faultstring>[/b] &lt;no&gt;\u009b</faultstring></s:Fault>")
    with serving(Response(fault, 500)) as broken:
        results = run(f"conformance {broken} --json --junit out.xml", status=1)
        assert "cannot be written" in run(f"conformance {broken} --junit none/out.xml", status=2)
    failures = etree.parse("out.xml").xpath("//failure/@message")
    assert failures == [result["detail"] for result in results if result["outcome"] == "fail"]
    assert failures[0].endswith("[/b] <no> ")


def test_an_endpoint_that_cannot_be_tried_is_one_error(run, server):
    assert "password" in run(f"conformance {server}{FACTORY}", status=3)
    assert "factory's own address" in run(f"conformance {server}/other", status=2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "no answer" in run(f"conformance {url}", status=4)


@pytest.mark.parametrize("url", ["127.0.0.1", "http://", "http://a:b@127.0.0.1:x", "ftp://[::1]"])
def test_a_bad_url_is_a_plain_error(run, url):
    assert "must look like" in run(f"conformance {url}", status=2)
