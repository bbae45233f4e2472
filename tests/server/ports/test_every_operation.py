"""Every operation in the WSDL, as nobody, as another tenant and as the owner."""

import pytest
from lxml import etree

from quartermaster.services.accounts.management import audit_log
from quartermaster.wire.documents import WSDL
from tests.support import PASSWORD
from tests.support.samples import allow_project_requests, sample_requests
from tests.support.soap import Tenant

# The initiator serves AgreementAcceptance, so it has no service here.
SERVED = [
    (port_type.get("name"), operation.get("name"))
    for port_type in etree.parse(WSDL).iterfind("{*}portType")
    for operation in port_type.iterfind("{*}operation")
    if port_type.get("name") != "AgreementAcceptance"
]


@pytest.mark.parametrize(("port", "operation"), SERVED)
def test_only_the_owner_reaches_a_resource_and_nobody_unnamed_a_factory(
    alice, site, port, operation
):
    body, address = sample_requests(alice, site)[port, operation]
    before = audit_log(site, 99)
    assert Tenant(alice.server, auth=None).send(body, address).status == 401
    bob = Tenant(alice.server, ("bob", PASSWORD))
    others = bob.send(body, address)
    if operation in ("RedeemTicket", "AddProject", "JoinProject"):
        assert (others.code, audit_log(site, 99)) == ("NotAllowed", before)
    elif operation in ("RevokeToken", "LeaveProject"):
        assert (others.code, audit_log(site, 99)) == ("InvalidRequest", before)
    elif operation in ("GetEndedAgreement", "Preview"):
        assert others.code == "ResourceUnknown"
    elif port.endswith("Factory"):
        assert others.status == 200
        assert b"alice" not in etree.tostring(others.envelope)
    else:
        missing = bob.send(body, address[:-32] + "0" * 32)
        assert (others.code, others.description) == ("ResourceUnknown", missing.description)
        assert audit_log(site, 99) == before
    if operation.endswith("Project"):
        allow_project_requests(site)
    assert alice.send(body, address).status == 200
