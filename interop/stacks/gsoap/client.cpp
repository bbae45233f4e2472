// Books, negotiates, renews and terminates with the types that wsdl2h and soapcpp2 generate.
// wsdl2h numbers the namespaces: ns1 is the WSDL's, ns2 WS-Agreement, ns3 its negotiation,
// ns5 the reservation terms, ns6 resource properties and ns7 resource lifetime.
#include <iostream>

#include "soapH.h"
#include "AgreementFactorySoap11.nsmap"

// Owns every object made below. SOAP_DOM_NODE reads a wildcard's content as generated types.
static soap *const session = soap_new1(SOAP_C_UTFSTRING | SOAP_DOM_NODE);
static std::string site;
static const char *user, *password;

// gSOAP forgets the credentials after each call.
static soap *signed_in() {
    session->userid = user;
    session->passwd = password;
    return session;
}

static void check(int error) {
    if (error) {
        soap_stream_fault(session, std::cerr);
        exit(1);
    }
}

static void report(const char *scenario, bool as_expected) {
    if (!as_expected) {
        std::cerr << "The site gave another answer to " << scenario << std::endl;
        exit(1);
    }
    std::cout << "ok " << scenario << std::endl;
}

static std::string text_at(const std::string &time_of_day) {
    return "2040-01-02T" + time_of_day + ":00Z";
}

static time_t at(const std::string &time_of_day) {
    time_t time;
    check(soap_s2dateTime(session, text_at(time_of_day).c_str(), &time));
    return time;
}

template <class Type> static soap_dom_element element(const char *tag, Type *content) {
    return soap_dom_element(session, nullptr, tag, content, content->soap_type());
}

static void add_term(ns2__TermCompositorType *all, const char *name, soap_dom_element content) {
    auto term = soap_new_ns2__ServiceDescriptionTermType(session);
    term->Name = name;
    term->ServiceName = "app";
    term->__any = content;
    __ns2__union_TermCompositorType choice;
    choice.__union_TermCompositorType = SOAP_UNION__ns2__union_TermCompositorType_ServiceDescriptionTerm;
    choice.union_TermCompositorType.ServiceDescriptionTerm = term;
    all->__union_TermCompositorType.push_back(choice);
}

static ns2__TermTreeType *terms(const char *from, const char *until, ns5__QuantityType *quantity) {
    auto start = soap_new_req_ns5__ReservationStartTimeTermType(session, at(from));
    auto end = soap_new_req_ns5__ReservationEndTimeTermType(session, text_at(until));
    auto pool = soap_new_req_ns5__ResourceDescriptionTermType(session, "urn:quartermaster:pool:compute");
    auto profile = soap_new_req_ns5__ReservationIntervalsTermType(
        session, {soap_new_req_ns5__IntervalType(session, quantity, "PT0S")});
    auto tree = soap_new_ns2__TermTreeType(session);
    tree->All = soap_new_ns2__TermCompositorType(session);
    add_term(tree->All, "start", element("ns5:ReservationStartTimeTerm", start));
    add_term(tree->All, "end", element("ns5:ReservationEndTimeTerm", end));
    add_term(tree->All, "pool", element("ns5:ResourceDescriptionTerm", pool));
    add_term(tree->All, "profile", element("ns5:ReservationIntervalsTerm", profile));
    return tree;
}

static ns5__QuantityType *constant(double value) {
    return soap_new_req_ns5__ConstantQuantityType(session, value);
}

static ns2__AgreementContextType *agreement_context() {
    auto context = soap_new_ns2__AgreementContextType(session);
    context->ServiceProvider = ns2__AgreementRoleType__AgreementResponder;
    return context;
}

static ns2__CreateAgreementInputType *request(ns2__TermTreeType *tree) {
    auto input = soap_new_ns2__CreateAgreementInputType(session);
    input->AgreementOffer = soap_new_req_ns2__AgreementType(session, agreement_context(), tree);
    return input;
}

// Gives the new agreement's address, or null after a fault.
static const char *create(ns2__CreateAgreementInputType *input) {
    ns2__CreateAgreementOutputType created;
    auto factory = site + "/services/AgreementFactory";
    int error = soap_call___ns1__CreateAgreement(signed_in(), factory.c_str(), nullptr, input, created);
    return error ? nullptr : created.CreatedAgreementEPR.Address;
}

template <class Type> static Type property(const char *agreement, const char *name, int type) {
    _ns6__GetResourcePropertyResponse reply;
    check(soap_call___ns1__GetResourceProperty(signed_in(), agreement, nullptr, name, reply));
    return *static_cast<const Type *>(reply.__any.at(0).get_node(type));
}

static ns2__AgreementStateDefinition state(const char *agreement) {
    return property<ns2__AgreementStateType>(agreement, "ns2:AgreementState", SOAP_TYPE__ns2__AgreementState).State;
}

static ns3__NegotiationOfferContextType *answering(const std::string &offer_id, ns3__NegotiationOfferStateType *state) {
    auto context = soap_new_ns3__NegotiationOfferContextType(session);
    context->CounterOfferTo = offer_id;
    context->Creator = ns3__NegotiationRoleType__NegotiationInitiator;
    context->State = state;
    return context;
}

static const char *book() {
    auto demand = soap_new_req_ns5__ProbabilityMassFunctionQuantityType(
        session, {soap_new_req_ns5__TupleType(session, 2, 0.95), soap_new_req_ns5__TupleType(session, 8, 0.05)});
    auto agreement = create(request(terms("09:00", "17:00", demand)));
    check(session->error);
    report("book", state(agreement) == ns2__AgreementStateDefinition__Observed);
    return agreement;
}

static wsa5__EndpointReferenceType open_negotiation() {
    auto kind = soap_new_ns3__NegotiationType(session);
    kind->__union_NegotiationType = SOAP_UNION__ns3__union_NegotiationType_Negotiation;
    kind->union_NegotiationType.Negotiation = soap_new_ns3__NewAgreementType(session);
    auto opening = soap_new_ns3__InitiateNegotiationInputType(session);
    opening->NegotiationContext = soap_new_ns3__NegotiationContextType(session);
    opening->NegotiationContext->NegotiationType = kind;
    opening->NegotiationContext->AgreementResponder = ns3__NegotiationRoleType__NegotiationResponder;
    ns3__InitiateNegotiationOutputType opened;
    auto factory = site + "/services/NegotiationFactory";
    check(soap_call___ns1__InitiateNegotiation(signed_in(), factory.c_str(), nullptr, opening, opened));
    return opened.CreatedNegotiationEPR;
}

static ns3__NegotiationOfferType *negotiate(const char *negotiation) {
    auto solicited = soap_new_ns3__NegotiationOfferStateType(session);
    solicited->__union_NegotiationOfferStateType = SOAP_UNION__ns3__union_NegotiationOfferStateType_Solicited;
    solicited->union_NegotiationOfferStateType.Solicited = soap_new_ns3__InnerNegotiationStateType(session);
    auto offer = soap_new_ns3__NegotiationOfferType(session);
    offer->OfferId = &soap_new_std__string(session)->assign("1");
    offer->Context = agreement_context();
    offer->Terms = terms("16:00", "18:00", constant(5));
    // A first offer answers the pool's template.
    offer->NegotiationOfferContext = answering("compute", solicited);
    offer->NegotiationConstraints = soap_new_ns3__NegotiationConstraintSectionType(session);
    auto round = soap_new_ns3__NegotiateInputType(session);
    round->NegotiationOffer = {offer};
    ns3__NegotiateOutputType answers;
    check(soap_call___ns1__Negotiate(signed_in(), negotiation, nullptr, round, answers));
    auto counter = answers.NegotiationCounterOffer.at(0);
    report("negotiate", counter->NegotiationOfferContext->State->__union_NegotiationOfferStateType
        == SOAP_UNION__ns3__union_NegotiationOfferStateType_Acceptable);
    return counter;
}

static void commit(wsa5__EndpointReferenceType *negotiation, ns3__NegotiationOfferType *counter) {
    auto hold = soap_new_ns3__NegotiationExtensionType(session);
    hold->ResponderNegotiationEPR = negotiation;
    hold->NegotiationOfferContext = answering(*counter->OfferId, counter->NegotiationOfferContext->State);
    auto input = request(counter->Terms);
    input->AgreementOffer->Context = counter->Context;
    input->__any = {element("ns3:NegotiationExtension", hold)};
    auto agreement = create(input);
    check(session->error);
    report("commit", property<time_t>(agreement, "ns7:TerminationTime", SOAP_TYPE__ns7__TerminationTime) == at("19:00"));
}

static void renew(const char *agreement) {
    time_t until = at("12:00");
    ns7__SetTerminationTimeType renewal;
    renewal.__union_SetTerminationTimeType = SOAP_UNION__ns7__union_SetTerminationTimeType_RequestedTerminationTime;
    renewal.union_SetTerminationTimeType.RequestedTerminationTime = &until;
    _ns7__SetTerminationTimeResponse renewed;
    check(soap_call___ns1__SetTerminationTime(signed_in(), agreement, nullptr, &renewal, renewed));
    report("renew", renewed.NewTerminationTime && *renewed.NewTerminationTime == until);
}

static void ask_for_too_much() {
    create(request(terms("09:00", "17:00", constant(11))));
    // gSOAP speaks SOAP 1.2 where a WSDL offers it.
    auto detail = session->error ? session->fault->SOAP_ENV__Detail : nullptr;
    auto fault = detail ? detail->ns2__ContinuingFault : nullptr;
    report("fault", fault && fault->ErrorCode->__item == "NoCapacity");
}

static void terminate(const char *agreement) {
    ns2__TerminateOutputType ended;
    check(soap_call___ns1__Terminate(signed_in(), agreement, nullptr, soap_new_ns2__TerminateInputType(session), ended));
    report("terminate", state(agreement) == ns2__AgreementStateDefinition__Terminated);
}

int main(int count, char **arguments) {
    if (count != 4) {
        std::cerr << "Usage: client SITE_URL USER PASSWORD" << std::endl;
        return 2;
    }
    site = arguments[1];
    user = arguments[2];
    password = arguments[3];

    auto agreement = book();
    auto negotiation = open_negotiation();
    commit(&negotiation, negotiate(negotiation.Address));
    renew(agreement);
    ask_for_too_much();
    terminate(agreement);

    soap_destroy(session);
    soap_end(session);
    soap_free(session);
}
