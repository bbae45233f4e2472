// Quartermaster from node-soap: node client.mjs WSDL_URL USER PASSWORD

import soap from "soap";

const QM = "urn:quartermaster:reservation:1";
const WSA = "http://www.w3.org/2005/08/addressing";

const [wsdlUrl, user, password] = process.argv.slice(2);
const client = await soap.createClientAsync(wsdlUrl);
client.setSecurity(new soap.BasicAuthSecurity(user, password));

// Two services have a Terminate, so name the service rather than use client.TerminateAsync.
function call(service, operation, input, reference) {
  client.setEndpoint(reference?.Address);
  const port = client[`${service}Service`][`${service}Soap11`];
  return new Promise((resolve, reject) =>
    port[operation](input, (error, output) => (error ? reject(error) : resolve(output))),
  );
}

const at = (hour) => new Date(Date.UTC(2040, 0, 2, hour)).toISOString();

// node-soap knows no schema inside a wildcard, so each element there needs its prefix.
function prefixed(prefix, value) {
  if (Array.isArray(value)) return value.map((each) => prefixed(prefix, each));
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, content]) =>
      name === "attributes" ? [name, content] : [`${prefix}:${name}`, prefixed(prefix, content)],
    ),
  );
}

function withTerms(terms) {
  const written = terms.map((term) => ({
    ...prefixed("qm", term),
    attributes: { ...term.attributes, "xmlns:qm": QM },
  }));
  return { All: { ServiceDescriptionTerm: written } };
}

function quantity(kind, fields) {
  return { attributes: { "xsi:type": `qm:${kind}QuantityType` }, ...fields };
}

function offer(start, end, demand) {
  const contents = {
    ReservationStartTimeTerm: { startTime: start },
    ReservationEndTimeTerm: { endTime: end },
    ResourceDescriptionTerm: { resource: "urn:quartermaster:pool:compute" },
    ReservationIntervalsTerm: { intervals: [{ quantity: demand, intervalStart: "PT0S" }] },
  };
  const terms = Object.entries(contents).map(([name, content]) => ({
    attributes: { "wsag:Name": name, "wsag:ServiceName": "app" },
    [name]: content,
  }));
  return { Context: { ServiceProvider: "AgreementResponder" }, Terms: withTerms(terms) };
}

function answering(offerId, state) {
  return { CounterOfferTo: offerId, Creator: "NegotiationInitiator", State: { [state]: {} } };
}

async function stateOf(agreement) {
  const name = { $value: "wsag:AgreementState" };
  return (await call("Agreement", "GetResourceProperty", name, agreement)).AgreementState.State;
}

function report(scenario, passed) {
  if (!passed) throw new Error(`failed ${scenario}`);
  console.log(`ok ${scenario}`);
}

const create = (input) => call("AgreementFactory", "CreateAgreement", input);

const demand = quantity("ProbabilityMassFunction", {
  tuple: [{ attributes: { value: 2, prob: 0.95 } }, { attributes: { value: 8, prob: 0.05 } }],
});
const first = (await create({ AgreementOffer: offer(at(9), at(17), demand) })).CreatedAgreementEPR;
report("book", (await stateOf(first)) === "Observed");

const opened = await call("NegotiationFactory", "InitiateNegotiation", {
  NegotiationContext: {
    NegotiationType: { Negotiation: {} },
    AgreementResponder: "NegotiationResponder",
  },
});
const negotiation = opened.CreatedNegotiationEPR;
const asked = {
  attributes: { "wsag-neg:OfferId": "1" },
  ...offer(at(16), at(18), quantity("Constant", { value: 5 })),
  NegotiationOfferContext: answering("compute", "Solicited"),
  NegotiationConstraints: {},
};
const answer = await call("Negotiation", "Negotiate", { NegotiationOffer: [asked] }, negotiation);
const [counter] = [answer.NegotiationCounterOffer].flat();
report("negotiate", "Acceptable" in counter.NegotiationOfferContext.State);

const second = await create({
  AgreementOffer: {
    Context: counter.Context,
    Terms: withTerms(counter.Terms.All.ServiceDescriptionTerm),
  },
  "wsag-neg:NegotiationExtension": {
    attributes: { "xmlns:wsa": WSA },
    "wsag-neg:ResponderNegotiationEPR": prefixed("wsa", negotiation),
    "wsag-neg:NegotiationOfferContext": prefixed(
      "wsag-neg",
      answering(counter.attributes["wsag-neg:OfferId"], "Acceptable"),
    ),
  },
});
report("commit", (await stateOf(second.CreatedAgreementEPR)) === "Observed");

const renewal = { RequestedTerminationTime: at(12) };
const renewed = await call("Agreement", "SetTerminationTime", renewal, first);
report("renew", new Date(renewed.NewTerminationTime).toISOString() === at(12));

const tooMuch = offer(at(9), at(17), quantity("Constant", { value: 11 }));
const code = await create({ AgreementOffer: tooMuch }).catch(
  (error) => error.root.Envelope.Body.Fault.detail.ContinuingFault.ErrorCode.$value,
);
report("fault", code === "NoCapacity");

await call("Agreement", "Terminate", {}, first);
report("terminate", (await stateOf(first)) === "Terminated");
