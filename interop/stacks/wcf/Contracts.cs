// The service contracts around the classes that xsd generates. They are written out because
// Mono's svcutil imports only wrapped messages, and WS-Agreement's are bare. Mono heeds
// XmlSerializerFormat only on an operation, and cannot read a fault that it does not declare.
using System;
using System.ServiceModel;
using System.Xml;
using System.Xml.Schema;
using System.Xml.Serialization;
using Schemas;

static class Ns
{
    public const string Wsag = "http://schemas.ggf.org/graap/2007/03/ws-agreement";
    public const string Neg = "http://schemas.ogf.org/graap/2009/11/ws-agreement-negotiation";
    public const string Wsrf = "http://docs.oasis-open.org/wsrf";
    public const string Bf = Wsrf + "/bf-2", Rp = Wsrf + "/rp-2", Rl = Wsrf + "/rl-2";
}

[ServiceContract]
public interface IAgreementFactory
{
    [XmlSerializerFormat, OperationContract(Action = Ns.Wsag + "/CreateAgreementRequest", ReplyAction = Ns.Wsag + "/CreateAgreementResponse")]
    [FaultContract(typeof(ContinuingFault), Name = "ContinuingFault", Namespace = Ns.Wsag)]
    [FaultContract(typeof(BaseFault), Name = "BaseFault", Namespace = Ns.Bf)]
    CreateAgreementReply CreateAgreement(CreateAgreementRequest request);
}

[ServiceContract]
public interface IAgreement
{
    [XmlSerializerFormat, OperationContract(
        Action = Ns.Wsrf + "/rpw-2/GetResourceProperty/GetResourcePropertyRequest",
        ReplyAction = Ns.Wsrf + "/rpw-2/GetResourceProperty/GetResourcePropertyResponse")]
    [FaultContract(typeof(BaseFault), Name = "BaseFault", Namespace = Ns.Bf)]
    GetResourcePropertyReply GetResourceProperty(GetResourcePropertyRequest request);

    [XmlSerializerFormat, OperationContract(
        Action = Ns.Wsrf + "/rlw-2/ScheduledResourceTermination/SetTerminationTimeRequest",
        ReplyAction = Ns.Wsrf + "/rlw-2/ScheduledResourceTermination/SetTerminationTimeResponse")]
    [FaultContract(typeof(BaseFault), Name = "BaseFault", Namespace = Ns.Bf)]
    SetTerminationTimeReply SetTerminationTime(SetTerminationTimeRequest request);

    [XmlSerializerFormat, OperationContract(Action = Ns.Wsag + "/TerminateRequest", ReplyAction = Ns.Wsag + "/TerminateResponse")]
    [FaultContract(typeof(BaseFault), Name = "BaseFault", Namespace = Ns.Bf)]
    TerminateReply Terminate(TerminateRequest request);
}

[ServiceContract]
public interface INegotiationFactory
{
    [XmlSerializerFormat, OperationContract(Action = Ns.Neg + "/InitiateNegotiationRequest", ReplyAction = Ns.Neg + "/InitiateNegotiationResponse")]
    [FaultContract(typeof(BaseFault), Name = "BaseFault", Namespace = Ns.Bf)]
    InitiateNegotiationReply InitiateNegotiation(InitiateNegotiationRequest request);
}

[ServiceContract]
public interface INegotiation
{
    [XmlSerializerFormat, OperationContract(Action = Ns.Neg + "/NegotiateRequest", ReplyAction = Ns.Neg + "/NegotiateResponse")]
    [FaultContract(typeof(BaseFault), Name = "BaseFault", Namespace = Ns.Bf)]
    NegotiateReply Negotiate(NegotiateRequest request);
}

[MessageContract(IsWrapped = false)]
public class CreateAgreementRequest { [MessageBodyMember(Namespace = Ns.Wsag)] public CreateAgreementInputType CreateAgreementInput; }

[MessageContract(IsWrapped = false)]
public class CreateAgreementReply { [MessageBodyMember(Namespace = Ns.Wsag)] public CreateAgreementOutputType CreateAgreementResponse; }

[MessageContract(IsWrapped = false)]
public class GetResourcePropertyRequest { [MessageBodyMember(Namespace = Ns.Rp)] public PropertyName GetResourceProperty; }

[MessageContract(IsWrapped = false)]
public class GetResourcePropertyReply { [MessageBodyMember(Namespace = Ns.Rp)] public GetResourcePropertyResponse GetResourcePropertyResponse; }

[MessageContract(IsWrapped = false)]
public class SetTerminationTimeRequest { [MessageBodyMember(Namespace = Ns.Rl)] public SetTerminationTimeType SetTerminationTime; }

[MessageContract(IsWrapped = false)]
public class SetTerminationTimeReply { [MessageBodyMember(Namespace = Ns.Rl)] public SetTerminationTimeResponse SetTerminationTimeResponse; }

[MessageContract(IsWrapped = false)]
public class TerminateRequest { [MessageBodyMember(Namespace = Ns.Wsag)] public TerminateInputType TerminateInput; }

[MessageContract(IsWrapped = false)]
public class TerminateReply { [MessageBodyMember(Namespace = Ns.Wsag)] public TerminateOutputType TerminateResponse; }

[MessageContract(IsWrapped = false)]
public class InitiateNegotiationRequest { [MessageBodyMember(Namespace = Ns.Neg)] public InitiateNegotiationInputType InitiateNegotiationInput; }

[MessageContract(IsWrapped = false)]
public class InitiateNegotiationReply { [MessageBodyMember(Namespace = Ns.Neg)] public InitiateNegotiationOutputType InitiateNegotiationOutput; }

[MessageContract(IsWrapped = false)]
public class NegotiateRequest { [MessageBodyMember(Namespace = Ns.Neg)] public NegotiateInputType NegotiateInput; }

[MessageContract(IsWrapped = false)]
public class NegotiateReply { [MessageBodyMember(Namespace = Ns.Neg)] public NegotiateOutputType NegotiateOutput; }

// Mono drops the namespace of a body that is no class.
[XmlRoot("GetResourceProperty", Namespace = Ns.Rp)]
public class PropertyName { [XmlText] public XmlQualifiedName Value; }

// WCF reads a fault's detail with DataContractSerializer, which cannot read the generated classes.
public class Detail<Generated> : IXmlSerializable
{
    public Generated Content;

    public void ReadXml(XmlReader reader) => Content = (Generated)new XmlSerializer(typeof(Generated)).Deserialize(reader);

    public void WriteXml(XmlWriter writer) => throw new NotSupportedException();

    public XmlSchema GetSchema() => null;
}

[XmlRoot(Namespace = Ns.Wsag)]
public class ContinuingFault : Detail<ContinuingFaultType> { }

[XmlRoot(Namespace = Ns.Bf)]
public class BaseFault : Detail<BaseFaultType> { }
