"""Write the SOAP calls that the site makes, such as the decision on a pending agreement."""

import uuid

from lxml import etree

from quartermaster.model.notifications import Decision, Endpoint
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element, add, new, printable
from quartermaster.wire.namespaces import QMB, SOAP11, WSA, WSAG


def write_call(to: Endpoint, action: str, message_id: str, message: Element) -> bytes:
    envelope = new(SOAP11("Envelope"))
    header = add(envelope, SOAP11("Header"))
    add(header, WSA("To"), to.address)
    add(header, WSA("Action"), action)
    add(header, WSA("MessageID"), message_id)
    for text in to.parameters:
        parameter = parse(text.encode())
        parameter.set(WSA("IsReferenceParameter"), "true")
        header.append(parameter)
    add(envelope, SOAP11("Body")).append(message)
    return etree.tostring(envelope, xml_declaration=True, encoding="UTF-8")


def write_decision(decision: Decision) -> tuple[str, bytes]:
    """Return the action and the SOAP 1.1 envelope. A repeat has the same MessageID."""
    operation = "AcceptAgreement" if decision.accepted else "RejectAgreement"
    action = f"{WSAG.uri}/{operation}Request"
    message = new(WSAG(f"{operation}Input"))
    element = add(add(message, WSAG("NoncriticalExtension")), QMB("Decision"))
    add(element, QMB("agreementId"), decision.agreement_id)
    add(element, QMB("key"), decision.agreement_key)
    if decision.reason:
        add(element, QMB("reason"), printable(decision.reason))
    message_id = uuid.uuid5(uuid.NAMESPACE_URL, action + decision.agreement_key).urn
    return action, write_call(decision.to, action, message_id, message)
