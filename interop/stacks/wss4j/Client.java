import java.io.*;
import java.net.URI;
import java.net.http.*;
import java.util.Map;
import java.util.UUID;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.xpath.XPathFactory;
import org.w3c.dom.*;
import org.w3c.dom.ls.DOMImplementationLS;

/**
 * Books, negotiates, renews and terminates with signed requests, and verifies each reply.
 * WSS4J generates nothing, so the messages are text. Addresses, actions and the signature's
 * algorithm come from the WSDL of a site that requires signatures.
 */
public class Client {
    static final String SOAP = "http://schemas.xmlsoap.org/soap/envelope/";
    static final String WSA = "http://www.w3.org/2005/08/addressing";
    static final String ENVELOPE = """
        <s:Envelope xmlns:s="%s" xmlns:wsa="%s"
            xmlns:wsag="http://schemas.ggf.org/graap/2007/03/ws-agreement"
            xmlns:neg="http://schemas.ogf.org/graap/2009/11/ws-agreement-negotiation"
            xmlns:rp="http://docs.oasis-open.org/wsrf/rp-2" xmlns:rl="http://docs.oasis-open.org/wsrf/rl-2"
            xmlns:qm="urn:quartermaster:reservation:1" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
          <s:Header>
            <wsa:To>%s</wsa:To><wsa:Action>%s</wsa:Action><wsa:MessageID>%s</wsa:MessageID>
          </s:Header>
          <s:Body>%s</s:Body>
        </s:Envelope>""";
    static final Map<String, String> ALGORITHMS =
        Map.of("SHA256withRSA", "http://www.w3.org/2001/04/xmldsig-more#rsa-sha256");

    record Port(String type, String address) {}

    final HttpClient http = HttpClient.newHttpClient();
    final Document wsdl;
    final Security security;

    Client(String url) throws Exception {
        wsdl = fetch(HttpRequest.newBuilder(URI.create(url)));
        var algorithm = ALGORITHMS.get(select(wsdl, "//@signatureAlgorithm"));
        if (algorithm == null) {
            throw new IllegalStateException("The site's policy asks for no signature. Set require_signatures.");
        }
        security = new Security(algorithm);
    }

    public static void main(String[] arguments) throws Exception {
        var client = new Client(arguments[0]);
        var agreement = client.book();
        client.negotiateAndCommit();
        client.renew(agreement);
        client.askForTooMuch();
        client.terminate(agreement);
    }

    Port book() throws Exception {
        var demand = quantity("ProbabilityMassFunction",
            "<qm:tuple value='2' prob='0.95'/><qm:tuple value='8' prob='0.05'/>");
        var agreement = agreementOf(create(offer("09:00", "17:00", demand), ""));
        report("book", text(property(agreement, "wsag:AgreementState"), "State").equals("Observed"));
        return agreement;
    }

    void negotiateAndCommit() throws Exception {
        var opened = call(factory("NegotiationFactory"), "InitiateNegotiation", """
            <neg:InitiateNegotiationInput><neg:NegotiationContext>
              <neg:NegotiationType><neg:Negotiation/></neg:NegotiationType>
              <neg:AgreementResponder>NegotiationResponder</neg:AgreementResponder>
            </neg:NegotiationContext></neg:InitiateNegotiationInput>""");
        var negotiation = new Port("Negotiation", text(opened, "Address"));
        // A first offer answers the pool's template.
        var counter = first(call(negotiation, "Negotiate", """
            <neg:NegotiateInput>
              <neg:NegotiationOffer neg:OfferId="1">%s%s<neg:NegotiationConstraints/></neg:NegotiationOffer>
            </neg:NegotiateInput>"""
            .formatted(offer("16:00", "18:00", constant(5)), answering("compute", "Solicited"))),
            "NegotiationCounterOffer");
        report("negotiate", first(counter, "Acceptable") != null);

        var hold = """
            <neg:NegotiationExtension>
              <neg:ResponderNegotiationEPR><wsa:Address>%s</wsa:Address></neg:ResponderNegotiationEPR>%s
            </neg:NegotiationExtension>"""
            .formatted(negotiation.address, answering(select(counter, "@*[local-name()='OfferId']"), "Acceptable"));
        var agreement = agreementOf(create(xml(first(counter, "Context")) + xml(first(counter, "Terms")), hold));
        report("commit", text(property(agreement, "rl:TerminationTime"), "TerminationTime").equals(at("19:00")));
    }

    void renew(Port agreement) throws Exception {
        var reply = call(agreement, "SetTerminationTime", """
            <rl:SetTerminationTime>
              <rl:RequestedTerminationTime>%s</rl:RequestedTerminationTime>
            </rl:SetTerminationTime>""".formatted(at("12:00")));
        report("renew", text(reply, "NewTerminationTime").equals(at("12:00")));
    }

    void askForTooMuch() throws Exception {
        var fault = first(create(offer("09:00", "17:00", constant(11)), ""), "ContinuingFault");
        report("fault", fault != null && text(fault, "ErrorCode").equals("NoCapacity"));
    }

    void terminate(Port agreement) throws Exception {
        call(agreement, "Terminate", "<wsag:TerminateInput/>");
        report("terminate", text(property(agreement, "wsag:AgreementState"), "State").equals("Terminated"));
    }

    Element create(String offer, String extension) throws Exception {
        return call(factory("AgreementFactory"), "CreateAgreement", """
            <wsag:CreateAgreementInput>
              <wsag:AgreementOffer>%s</wsag:AgreementOffer>%s
            </wsag:CreateAgreementInput>""".formatted(offer, extension));
    }

    Element property(Port port, String name) throws Exception {
        return call(port, "GetResourceProperty", "<rp:GetResourceProperty>" + name + "</rp:GetResourceProperty>");
    }

    Port factory(String type) throws Exception {
        return new Port(type, select(wsdl, "/*/*/*[@name='" + type + "Soap11']/*/@location"));
    }

    /** Returns the Body of the reply or fault, once the site proves to have signed it as the answer. */
    Element call(Port port, String operation, String body) throws Exception {
        var action = select(wsdl, "/*/*[@name='%s']/*[@name='%s']/*[local-name()='input']/@*[local-name()='Action']"
            .formatted(port.type, operation));
        var id = "urn:uuid:" + UUID.randomUUID();
        var request = parse(ENVELOPE.formatted(SOAP, WSA, port.address, action, id, body).getBytes("UTF-8"));
        security.sign(request);
        var reply = fetch(HttpRequest.newBuilder(URI.create(port.address))
            .header("Content-Type", "text/xml; charset=utf-8")
            .header("SOAPAction", '"' + action + '"')
            .POST(HttpRequest.BodyPublishers.ofString(xml(request))));
        Element answer = first(reply, "Body"), relatesTo = first(reply, "RelatesTo");
        security.verify(reply, answer, relatesTo);
        if (!relatesTo.getTextContent().equals(id)) {
            throw new IllegalStateException("The reply answers another request.");
        }
        return answer;
    }

    Document fetch(HttpRequest.Builder request) throws Exception {
        return parse(http.send(request.build(), HttpResponse.BodyHandlers.ofByteArray()).body());
    }

    static Port agreementOf(Element reply) {
        return new Port("Agreement", text(reply, "Address"));
    }

    static String offer(String from, String until, String quantity) {
        return "<wsag:Context><wsag:ServiceProvider>AgreementResponder</wsag:ServiceProvider></wsag:Context>"
            + "<wsag:Terms><wsag:All>"
            + term("ReservationStartTimeTerm", "<qm:startTime>" + at(from) + "</qm:startTime>")
            + term("ReservationEndTimeTerm", "<qm:endTime>" + at(until) + "</qm:endTime>")
            + term("ResourceDescriptionTerm", "<qm:resource>urn:quartermaster:pool:compute</qm:resource>")
            + term("ReservationIntervalsTerm",
                "<qm:intervals>" + quantity + "<qm:intervalStart>PT0S</qm:intervalStart></qm:intervals>")
            + "</wsag:All></wsag:Terms>";
    }

    static String term(String name, String content) {
        return """
            <wsag:ServiceDescriptionTerm wsag:Name="%1$s" wsag:ServiceName="app">
              <qm:%1$s>%2$s</qm:%1$s>
            </wsag:ServiceDescriptionTerm>""".formatted(name, content);
    }

    static String answering(String offerId, String state) {
        return """
            <neg:NegotiationOfferContext>
              <neg:CounterOfferTo>%s</neg:CounterOfferTo>
              <neg:Creator>NegotiationInitiator</neg:Creator><neg:State><neg:%s/></neg:State>
            </neg:NegotiationOfferContext>""".formatted(offerId, state);
    }

    static String quantity(String kind, String content) {
        return "<qm:quantity xsi:type='qm:" + kind + "QuantityType'>" + content + "</qm:quantity>";
    }

    static String constant(int value) {
        return quantity("Constant", "<qm:value>" + value + "</qm:value>");
    }

    static String at(String timeOfDay) {
        return "2040-01-02T" + timeOfDay + ":00Z";
    }

    static Document parse(byte[] document) throws Exception {
        var factory = DocumentBuilderFactory.newDefaultNSInstance();
        factory.setFeature("http://apache.org/xml/features/disallow-doctype-decl", true);
        return factory.newDocumentBuilder().parse(new ByteArrayInputStream(document));
    }

    static String xml(Node node) {
        var document = node instanceof Document whole ? whole : node.getOwnerDocument();
        var serializer = ((DOMImplementationLS) document.getImplementation()).createLSSerializer();
        serializer.getDomConfig().setParameter("xml-declaration", false);
        return serializer.writeToString(node);
    }

    static String select(Node node, String path) throws Exception {
        return XPathFactory.newDefaultInstance().newXPath().evaluate(path, node);
    }

    static Element first(Node node, String name) {
        var root = node instanceof Document whole ? whole.getDocumentElement() : (Element) node;
        return (Element) root.getElementsByTagNameNS("*", name).item(0);
    }

    static String text(Element parent, String name) {
        var found = first(parent, name);
        if (found == null) {
            throw new IllegalStateException("The reply has no " + name + ": " + parent.getTextContent());
        }
        return found.getTextContent();
    }

    static void report(String scenario, boolean asExpected) {
        if (!asExpected) {
            throw new IllegalStateException("The site gave another answer to " + scenario);
        }
        System.out.println("ok " + scenario);
    }
}
