from dataclasses import replace
from datetime import datetime

from tests.support import PASSWORD
from tests.support.parts import MINUTE
from tests.support.soap import constant, get, interval, offer

WSU = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"


def security(password, created=None):
    """The header that WCF sends with a user name."""
    stamp = created and f"<u:Timestamp><u:Created>{created.isoformat()}</u:Created></u:Timestamp>"
    return (
        f'<wsse:Security s:mustUnderstand="1" xmlns:u="{WSU}">{stamp or ""}<wsse:UsernameToken>'
        f"<wsse:Username>alice</wsse:Username><wsse:Password>{password}</wsse:Password>"
        "</wsse:UsernameToken></wsse:Security>"
    )


def test_a_reply_or_fault_has_a_timestamp_if_the_request_had_one(tenant, clock):
    send = replace(tenant, auth=None).send
    for body, password, code in (
        (offer(), PASSWORD, None),
        (offer(interval(constant(7))), PASSWORD, "NoCapacity"),
        (offer(), "wrong", "NotAuthenticated"),
    ):
        reply = send(body, header=security(password, clock.now - MINUTE))
        (stamp,) = reply.envelope.findall(f"{{*}}Header/{{*}}Security/{{{WSU}}}Timestamp")
        times = [datetime.fromisoformat(time.text) for time in stamp]
        assert (reply.code, times) == (code, [clock.now, clock.now + 5 * MINUTE])
    reply = send(get("wsag:Template"), header=security(PASSWORD))
    assert (reply.status, reply.all("wsse:Security")) == (200, [])
