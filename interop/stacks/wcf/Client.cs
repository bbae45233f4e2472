using System;
using System.Linq;
using System.ServiceModel;
using System.ServiceModel.Channels;
using System.Xml;
using System.Xml.Serialization;
using Schemas;

/// <summary>Books, negotiates, renews and terminates through WCF's channels.</summary>
class Client
{
    readonly Uri wsdl;
    readonly string user, password;
    readonly IAgreementFactory factory;

    Client(Uri wsdl, string user, string password)
    {
        this.wsdl = wsdl;
        this.user = user;
        this.password = password;
        factory = Open<IAgreementFactory>(new Uri(wsdl, "AgreementFactory").AbsoluteUri);
    }

    static void Main(string[] arguments)
    {
        var client = new Client(new Uri(arguments[0]), arguments[1], arguments[2]);
        var agreement = client.Book();
        client.NegotiateAndCommit();
        Renew(agreement);
        client.AskForTooMuch();
        Terminate(agreement);
    }

    Port Open<Port>(string address)
    {
        var binding = new BasicHttpBinding(
            wsdl.Scheme == "https" ? BasicHttpSecurityMode.Transport : BasicHttpSecurityMode.TransportCredentialOnly);
        binding.Security.Transport.ClientCredentialType = HttpClientCredentialType.Basic;
        var channels = new ChannelFactory<Port>(binding, new EndpointAddress(address));
        channels.Credentials.UserName.UserName = user;
        channels.Credentials.UserName.Password = password;
        return channels.CreateChannel();
    }

    IAgreement Book()
    {
        var demand = new ProbabilityMassFunctionQuantityType {
            tuple = new[] { new TupleType { value = 2, prob = 0.95 }, new TupleType { value = 8, prob = 0.05 } },
        };
        var agreement = Create(Offer(Terms(9, 17, demand)));
        Report("book", State(agreement) == AgreementStateDefinition.Observed);
        return agreement;
    }

    void NegotiateAndCommit()
    {
        var opening = new InitiateNegotiationInputType {
            NegotiationContext = new NegotiationContextType {
                NegotiationType = new NegotiationType { Item = new NewAgreementType() },
                AgreementResponder = NegotiationRoleType.NegotiationResponder,
            },
        };
        var reference = Open<INegotiationFactory>(new Uri(wsdl, "NegotiationFactory").AbsoluteUri)
            .InitiateNegotiation(new InitiateNegotiationRequest { InitiateNegotiationInput = opening })
            .InitiateNegotiationOutput.CreatedNegotiationEPR;

        var offer = new NegotiationOfferType {
            OfferId = "1",
            Context = AgreementContext(),
            Terms = Terms(16, 18, new ConstantQuantityType { value = 5 }),
            // A first offer answers the pool's template.
            NegotiationOfferContext = Answering("compute", "Solicited"),
            NegotiationConstraints = new NegotiationConstraintSectionType(),
        };
        var round = new NegotiateInputType { NegotiationOffer = new[] { offer } };
        var counter = Open<INegotiation>(reference.Address)
            .Negotiate(new NegotiateRequest { NegotiateInput = round }).NegotiateOutput.NegotiationCounterOffer[0];
        Report("negotiate", counter.NegotiationOfferContext.State.ItemElementName.ToString() == "Acceptable");

        var commit = Offer(counter.Terms);
        commit.AgreementOffer.Context = counter.Context;
        commit.Any = new[] {
            ToElement(new NegotiationExtensionType {
                ResponderNegotiationEPR = reference,
                NegotiationOfferContext = Answering(counter.OfferId, "Acceptable"),
            }),
        };
        var ends = Property(Create(commit), Ns.Rl, "TerminationTime").InnerText;
        Report("commit", XmlConvert.ToDateTime(ends, XmlDateTimeSerializationMode.Utc) == At(19));
    }

    static void Renew(IAgreement agreement)
    {
        var renewal = new SetTerminationTimeType { Item = At(12) };
        var reply = agreement.SetTerminationTime(new SetTerminationTimeRequest { SetTerminationTime = renewal });
        Report("renew", reply.SetTerminationTimeResponse.NewTerminationTime?.ToUniversalTime() == At(12));
    }

    void AskForTooMuch()
    {
        try {
            Create(Offer(Terms(9, 17, new ConstantQuantityType { value = 11 })));
            Report("fault", false);
        } catch (FaultException<ContinuingFault> fault) {
            var detail = fault.Detail.Content;
            Report("fault", detail.ErrorCode.Value == "NoCapacity" && FromElement<ShortfallType>(detail.Any[0]).shortBy > 0);
        }
    }

    static void Terminate(IAgreement agreement)
    {
        agreement.Terminate(new TerminateRequest { TerminateInput = new TerminateInputType() });
        Report("terminate", State(agreement) == AgreementStateDefinition.Terminated);
    }

    IAgreement Create(CreateAgreementInputType offer) => Open<IAgreement>(
        factory.CreateAgreement(new CreateAgreementRequest { CreateAgreementInput = offer })
            .CreateAgreementResponse.CreatedAgreementEPR.Address);

    static CreateAgreementInputType Offer(TermTreeType terms) =>
        new CreateAgreementInputType { AgreementOffer = new AgreementType { Context = AgreementContext(), Terms = terms } };

    static AgreementContextType AgreementContext() =>
        new AgreementContextType { ServiceProvider = AgreementRoleType.AgreementResponder };

    static NegotiationOfferContextType Answering(string offerId, string stateName)
    {
        var state = new NegotiationOfferStateType { Item = new InnerNegotiationStateType() };
        // The name of the choice's enum is numbered, and changes with the schemas.
        state.ItemElementName = Named(state.ItemElementName, stateName);
        return new NegotiationOfferContextType {
            CounterOfferTo = offerId, Creator = NegotiationRoleType.NegotiationInitiator, State = state,
        };
    }

    static TermTreeType Terms(int from, int until, QuantityType quantity)
    {
        var terms = new object[] {
            new ReservationStartTimeTermType { startTime = At(from) },
            new ReservationEndTimeTermType { endTime = At(until).ToString("o") },
            new ResourceDescriptionTermType { resource = "urn:quartermaster:pool:compute" },
            new ReservationIntervalsTermType {
                intervals = new[] { new IntervalType { quantity = quantity, intervalStart = "PT0S" } },
            },
        }.Select(ToElement).Select(
            content => new ServiceDescriptionTermType { Name = content.LocalName, ServiceName = "app", Any = content });
        return new TermTreeType {
            All = new TermCompositorType {
                Items = terms.ToArray<object>(),
                ItemsElementName = terms.Select(_ => ItemsChoiceType.ServiceDescriptionTerm).ToArray(),
            },
        };
    }

    static Choice Named<Choice>(Choice like, string name) => (Choice)Enum.Parse(like.GetType(), name);

    // Without a kind, a DateTime is sent with no zone, which the site refuses.
    static DateTime At(int hour) => new DateTime(2040, 1, 2, hour, 0, 0, DateTimeKind.Utc);

    static AgreementStateDefinition State(IAgreement agreement) =>
        FromElement<AgreementStateType>(Property(agreement, Ns.Wsag, "AgreementState")).State;

    static XmlElement Property(IAgreement agreement, string ns, string name)
    {
        var asked = new PropertyName { Value = new XmlQualifiedName(name, ns) };
        return agreement.GetResourceProperty(new GetResourcePropertyRequest { GetResourceProperty = asked })
            .GetResourcePropertyResponse.Any[0];
    }

    // A wildcard holds an XmlElement.
    static XmlElement ToElement(object value)
    {
        var document = new XmlDocument();
        using (var writer = document.CreateNavigator().AppendChild())
            new XmlSerializer(value.GetType()).Serialize(writer, value);
        return document.DocumentElement;
    }

    static T FromElement<T>(XmlElement element) => (T)new XmlSerializer(typeof(T)).Deserialize(new XmlNodeReader(element));

    static void Report(string scenario, bool asExpected)
    {
        if (!asExpected)
            throw new InvalidOperationException("The site gave another answer to " + scenario);
        Console.WriteLine("ok " + scenario);
    }
}
