import java.net.URL;
import java.util.List;
import javax.xml.bind.JAXBElement;
import javax.xml.datatype.DatatypeFactory;
import javax.xml.datatype.XMLGregorianCalendar;
import javax.xml.namespace.QName;
import javax.xml.ws.BindingProvider;
import org.ggf.schemas.graap._2007._03.ws_agreement.*;
import org.oasis_open.docs.wsrf.rl_2.SetTerminationTimeType;
import org.ogf.schemas.graap._2009._11.ws_agreement_negotiation.*;
import quartermaster.reservation._1.*;
import quartermaster.wsdl._1.*;

/** Books, negotiates, renews and terminates with the classes that wsimport generates. */
public class Client {
    static final String WSAG = "http://schemas.ggf.org/graap/2007/03/ws-agreement";
    static final DatatypeFactory XSD = DatatypeFactory.newDefaultInstance();
    static final quartermaster.reservation._1.ObjectFactory QM =
        new quartermaster.reservation._1.ObjectFactory();

    final URL wsdl;
    final String user, password;
    final AgreementFactory factory;

    Client(URL wsdl, String user, String password) {
        this.wsdl = wsdl;
        this.user = user;
        this.password = password;
        factory = signedIn(new AgreementFactoryService(wsdl).getAgreementFactorySoap11());
    }

    public static void main(String[] arguments) throws Exception {
        var client = new Client(new URL(arguments[0]), arguments[1], arguments[2]);
        var agreement = client.book();
        client.negotiateAndCommit();
        renew(agreement);
        client.askForTooMuch();
        terminate(agreement);
    }

    Agreement book() throws Exception {
        var demand = new ProbabilityMassFunctionQuantityType();
        demand.getTuple().addAll(List.of(tuple(2, 0.95), tuple(8, 0.05)));
        var agreement = create(request(terms("09:00", "17:00", demand)));
        report("book", state(agreement) == AgreementStateDefinition.OBSERVED);
        return agreement;
    }

    void negotiateAndCommit() throws Exception {
        var context = new NegotiationContextType();
        context.setNegotiationType(new NegotiationType());
        context.getNegotiationType().setNegotiation(new NewAgreementType());
        context.setAgreementResponder(NegotiationRoleType.NEGOTIATION_RESPONDER);
        var opening = new InitiateNegotiationInputType();
        opening.setNegotiationContext(context);
        var reference = signedIn(new NegotiationFactoryService(wsdl).getNegotiationFactorySoap11())
            .initiateNegotiation(opening).getCreatedNegotiationEPR();
        var negotiation = signedIn(new NegotiationService(wsdl).getPort(reference, Negotiation.class));

        var solicited = new NegotiationOfferStateType();
        solicited.setSolicited(new InnerNegotiationStateType());
        var offer = new NegotiationOfferType();
        offer.setOfferId("1");
        offer.setContext(agreementContext());
        offer.setTerms(terms("16:00", "18:00", constant(5)));
        // A first offer answers the pool's template.
        offer.setNegotiationOfferContext(answering("compute", solicited));
        offer.setNegotiationConstraints(new NegotiationConstraintSectionType());
        var round = new NegotiateInputType();
        round.getNegotiationOffer().add(offer);
        var counter = negotiation.negotiate(round).getNegotiationCounterOffer().get(0);
        report("negotiate", counter.getNegotiationOfferContext().getState().getAcceptable() != null);

        var acceptable = new NegotiationOfferStateType();
        acceptable.setAcceptable(new InnerNegotiationStateType());
        var hold = new NegotiationExtensionType();
        hold.setResponderNegotiationEPR(reference);
        hold.setNegotiationOfferContext(answering(counter.getOfferId(), acceptable));
        var commit = request(counter.getTerms());
        commit.getAgreementOffer().setContext(counter.getContext());
        commit.getAny().add(new org.ogf.schemas.graap._2009._11.ws_agreement_negotiation.ObjectFactory()
            .createNegotiationExtension(hold));
        var ends = property(create(commit), "http://docs.oasis-open.org/wsrf/rl-2", "TerminationTime");
        report("commit", at("19:00").equals(ends));
    }

    static void renew(Agreement agreement) throws Exception {
        var renewal = new SetTerminationTimeType();
        renewal.setRequestedTerminationTime(new org.oasis_open.docs.wsrf.rl_2.ObjectFactory()
            .createSetTerminationTimeTypeRequestedTerminationTime(at("12:00")));
        report("renew", at("12:00").equals(agreement.setTerminationTime(renewal).getNewTerminationTime()));
    }

    void askForTooMuch() throws Exception {
        try {
            create(request(terms("09:00", "17:00", constant(11))));
            report("fault", false);
        } catch (ContinuingFault fault) {
            var detail = fault.getFaultInfo();
            var shortfall = (ShortfallType) content(detail.getAny().get(0));
            report("fault", detail.getErrorCode().getValue().equals("NoCapacity") && shortfall.getShortBy() > 0);
        }
    }

    static void terminate(Agreement agreement) throws Exception {
        agreement.terminate(new org.ggf.schemas.graap._2007._03.ws_agreement.TerminateInputType());
        report("terminate", state(agreement) == AgreementStateDefinition.TERMINATED);
    }

    Agreement create(CreateAgreementInputType request) throws Exception {
        var reference = factory.createAgreement(request).getCreatedAgreementEPR();
        return signedIn(new AgreementService(wsdl).getPort(reference, Agreement.class));
    }

    <Port> Port signedIn(Port port) {
        var context = ((BindingProvider) port).getRequestContext();
        context.put(BindingProvider.USERNAME_PROPERTY, user);
        context.put(BindingProvider.PASSWORD_PROPERTY, password);
        return port;
    }

    static CreateAgreementInputType request(TermTreeType terms) {
        var offer = new AgreementType();
        offer.setContext(agreementContext());
        offer.setTerms(terms);
        var request = new CreateAgreementInputType();
        request.setAgreementOffer(offer);
        return request;
    }

    static AgreementContextType agreementContext() {
        var context = new AgreementContextType();
        context.setServiceProvider(AgreementRoleType.AGREEMENT_RESPONDER);
        return context;
    }

    static NegotiationOfferContextType answering(String offerId, NegotiationOfferStateType state) {
        var context = new NegotiationOfferContextType();
        context.setCounterOfferTo(offerId);
        context.setCreator(NegotiationRoleType.NEGOTIATION_INITIATOR);
        context.setState(state);
        return context;
    }

    static TermTreeType terms(String from, String until, QuantityType quantity) {
        var start = new ReservationStartTimeTermType();
        start.setStartTime(at(from));
        var end = new ReservationEndTimeTermType();
        end.setEndTime(at(until).toXMLFormat());
        var pool = new ResourceDescriptionTermType();
        pool.setResource("urn:quartermaster:pool:compute");
        var interval = new IntervalType();
        interval.setQuantity(quantity);
        interval.setIntervalStart(XSD.newDuration("PT0S"));
        var profile = new ReservationIntervalsTermType();
        profile.getIntervals().add(interval);

        var all = new TermCompositorType();
        for (var content : List.of(
                QM.createReservationStartTimeTerm(start), QM.createReservationEndTimeTerm(end),
                QM.createResourceDescriptionTerm(pool), QM.createReservationIntervalsTerm(profile))) {
            var term = new ServiceDescriptionTermType();
            term.setName(content.getName().getLocalPart());
            term.setServiceName("app");
            term.setAny(content);
            all.getExactlyOneOrOneOrMoreOrAll().add(new org.ggf.schemas.graap._2007._03.ws_agreement.ObjectFactory()
                .createTermCompositorTypeServiceDescriptionTerm(term));
        }
        var terms = new TermTreeType();
        terms.setAll(all);
        return terms;
    }

    static TupleType tuple(double value, double probability) {
        var tuple = new TupleType();
        tuple.setValue(value);
        tuple.setProb(probability);
        return tuple;
    }

    static QuantityType constant(double value) {
        var quantity = new ConstantQuantityType();
        quantity.setValue(value);
        return quantity;
    }

    static XMLGregorianCalendar at(String timeOfDay) {
        return XSD.newXMLGregorianCalendar("2040-01-02T" + timeOfDay + ":00Z");
    }

    static AgreementStateDefinition state(Agreement agreement) throws Exception {
        return ((AgreementStateType) property(agreement, WSAG, "AgreementState")).getState();
    }

    static Object property(Agreement agreement, String namespace, String name) throws Exception {
        return content(agreement.getResourceProperty(new QName(namespace, name)).getAny().get(0));
    }

    /** A wildcard holds each element that the schemas declare as a JAXBElement. */
    static Object content(Object wildcard) {
        return ((JAXBElement<?>) wildcard).getValue();
    }

    static void report(String scenario, boolean asExpected) {
        if (!asExpected) {
            throw new IllegalStateException("The site gave another answer to " + scenario);
        }
        System.out.println("ok " + scenario);
    }
}
