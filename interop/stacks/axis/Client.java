import _1.reservation.quartermaster.*;
import _1.wsdl.quartermaster.*;
import java.net.URL;
import java.time.ZonedDateTime;
import java.util.Calendar;
import java.util.GregorianCalendar;
import java.util.stream.Stream;
import javax.xml.namespace.QName;
import org.apache.axis.client.Stub;
import org.apache.axis.message.MessageElement;
import org.apache.axis.types.Duration;
import org.apache.axis.types.URI;
import org.ggf.schemas.graap._2007._03.ws_agreement.*;
import org.oasis_open.docs.wsrf.rl_2.SetTerminationTimeType;
import org.ogf.schemas.graap._2009._11.ws_agreement_negotiation.*;
import org.w3.www._2005._08.addressing.EndpointReferenceType;

/** Books, negotiates, renews and terminates with the classes that WSDL2Java generates. */
public class Client {
    static final String QM = "urn:quartermaster:reservation:1";
    static final String WSAG = "http://schemas.ggf.org/graap/2007/03/ws-agreement";
    static final String NEGOTIATION = "http://schemas.ogf.org/graap/2009/11/ws-agreement-negotiation";

    final String user, password;
    final AgreementFactory factory;

    Client(String user, String password) throws Exception {
        this.user = user;
        this.password = password;
        factory = signedIn(new AgreementFactoryServiceLocator().getAgreementFactorySoap11());
    }

    public static void main(String[] arguments) throws Exception {
        var client = new Client(arguments[0], arguments[1]);
        var agreement = client.book();
        client.negotiateAndCommit();
        renew(agreement);
        client.askForTooMuch();
        terminate(agreement);
    }

    Agreement book() throws Exception {
        var demand = new ProbabilityMassFunctionQuantityType();
        demand.setTuple(new TupleType[] {new TupleType(2, 0.95), new TupleType(8, 0.05)});
        var agreement = create(request(terms("09:00", "17:00", demand)));
        report("book", state(agreement) == AgreementStateDefinition.Observed);
        return agreement;
    }

    void negotiateAndCommit() throws Exception {
        var context = new NegotiationContextType();
        context.setNegotiationType(new NegotiationType(new NewAgreementType(), null));
        context.setAgreementResponder(NegotiationRoleType.NegotiationResponder);
        var opening = new InitiateNegotiationInputType();
        opening.setNegotiationContext(context);
        var reference = signedIn(new NegotiationFactoryServiceLocator().getNegotiationFactorySoap11())
            .initiateNegotiation(opening).getCreatedNegotiationEPR();
        var negotiation = signedIn(new NegotiationServiceLocator().getNegotiationSoap11(address(reference)));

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
        round.setNegotiationOffer(new NegotiationOfferType[] {offer});
        var counter = negotiation.negotiate(round).getNegotiationCounterOffer(0);
        var start = content(counter.getTerms(), "ReservationStartTimeTerm", ReservationStartTimeTermType.class);
        var profile = content(counter.getTerms(), "ReservationIntervalsTerm", ReservationIntervalsTermType.class);
        report("negotiate", start.getStartTime().compareTo(at("17:00")) == 0
            && ((ConstantQuantityType) profile.getIntervals(0).getQuantity()).getValue() == 5);

        var acceptable = new NegotiationOfferStateType();
        acceptable.setAcceptable(new InnerNegotiationStateType());
        var hold = new NegotiationExtensionType();
        hold.setResponderNegotiationEPR(reference);
        hold.setNegotiationOfferContext(answering(counter.getOfferId(), acceptable));
        var commit = request(counter.getTerms());
        commit.getAgreementOffer().setContext(counter.getContext());
        commit.set_any(wildcard(NEGOTIATION, "NegotiationExtension", hold));
        report("commit", state(create(commit)) == AgreementStateDefinition.Observed);
    }

    static void renew(Agreement agreement) throws Exception {
        var renewed = agreement.setTerminationTime(new SetTerminationTimeType(at("12:00"), null));
        report("renew", renewed.getNewTerminationTime().compareTo(at("12:00")) == 0);
    }

    void askForTooMuch() throws Exception {
        try {
            create(request(terms("09:00", "17:00", constant(11))));
            report("fault", false);
        } catch (ContinuingFaultType fault) {
            report("fault", fault.getErrorCode().get_value().equals("NoCapacity"));
        }
    }

    static void terminate(Agreement agreement) throws Exception {
        agreement.terminate(new org.ggf.schemas.graap._2007._03.ws_agreement.TerminateInputType());
        report("terminate", state(agreement) == AgreementStateDefinition.Terminated);
    }

    Agreement create(CreateAgreementInputType request) throws Exception {
        var reference = factory.createAgreement(request).getCreatedAgreementEPR();
        return signedIn(new AgreementServiceLocator().getAgreementSoap11(address(reference)));
    }

    <Port> Port signedIn(Port port) {
        ((Stub) port).setUsername(user);
        ((Stub) port).setPassword(password);
        return port;
    }

    static URL address(EndpointReferenceType reference) throws Exception {
        return new URL(reference.getAddress().toString());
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
        context.setServiceProvider(AgreementRoleType.AgreementResponder);
        return context;
    }

    static NegotiationOfferContextType answering(String offerId, NegotiationOfferStateType state) {
        var context = new NegotiationOfferContextType();
        context.setCounterOfferTo(offerId);
        context.setCreator(NegotiationRoleType.NegotiationInitiator);
        context.setState(state);
        return context;
    }

    static TermTreeType terms(String from, String until, QuantityType quantity) throws Exception {
        var start = new ReservationStartTimeTermType();
        start.setStartTime(at(from));
        var end = new ReservationEndTimeTermType();
        end.setEndTime(new EndTimeType(at(until).toInstant().toString()));
        var pool = new ResourceDescriptionTermType();
        pool.setResource(new URI("urn:quartermaster:pool:compute"));
        var profile = new ReservationIntervalsTermType();
        profile.setIntervals(new IntervalType[] {new IntervalType(quantity, new Duration("PT0S"))});

        var all = new TermCompositorType();
        all.setServiceDescriptionTerm(new ServiceDescriptionTermType[] {
            term("ReservationStartTimeTerm", start), term("ReservationEndTimeTerm", end),
            term("ResourceDescriptionTerm", pool), term("ReservationIntervalsTerm", profile)});
        return new TermTreeType(all);
    }

    static ServiceDescriptionTermType term(String name, Object content) {
        return new ServiceDescriptionTermType(name, "app", wildcard(QM, name, content));
    }

    static MessageElement[] wildcard(String namespace, String name, Object content) {
        return new MessageElement[] {new MessageElement(new QName(namespace, name), content)};
    }

    static <Content> Content content(TermTreeType terms, String name, Class<Content> type) throws Exception {
        var element = Stream.of(terms.getAll().getServiceDescriptionTerm()).map(term -> term.get_any()[0])
            .filter(each -> each.getQName().equals(new QName(QM, name))).findFirst().orElseThrow();
        return type.cast(element.getObjectValue(type));
    }

    static QuantityType constant(double value) {
        return new ConstantQuantityType(null, value);
    }

    static Calendar at(String timeOfDay) {
        return GregorianCalendar.from(ZonedDateTime.parse("2040-01-02T" + timeOfDay + ":00Z"));
    }

    static AgreementStateDefinition state(Agreement agreement) throws Exception {
        var names = new QName[] {new QName(WSAG, "AgreementState")};
        var property = agreement.getMultipleResourceProperties(names).get_any()[0];
        return ((AgreementStateType) property.getObjectValue(AgreementStateType.class)).getState();
    }

    static void report(String scenario, boolean asExpected) {
        if (!asExpected) {
            throw new IllegalStateException("The site gave another answer to " + scenario);
        }
        System.out.println("ok " + scenario);
    }
}
