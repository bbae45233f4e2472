<?php
// Quartermaster from PHP's SoapClient: php client.php WSDL_URL USER PASSWORD

declare(strict_types=1);

const QM = 'urn:quartermaster:reservation:1';
const NEGOTIATION = 'http://schemas.ogf.org/graap/2009/11/ws-agreement-negotiation';

// The class map gives a quantity its xsi:type, and keeps it when a counter-offer is sent back.
final class Constant
{
    public function __construct(public float $value, public ?string $units = null) {}
}

final class Pmf
{
    public function __construct(public array $tuple, public ?string $units = null) {}
}

[, $wsdlUrl, $user, $password] = $argv;
$options = [
    'login' => $user,
    'password' => $password,
    'cache_wsdl' => WSDL_CACHE_MEMORY,
    'features' => SOAP_SINGLE_ELEMENT_ARRAYS,
    'classmap' => [
        'ConstantQuantityType' => Constant::class,
        'ProbabilityMassFunctionQuantityType' => Pmf::class,
    ],
];
$factory = new SoapClient($wsdlUrl, $options);
$portAt = fn (object $epr) => new SoapClient($wsdlUrl, ['location' => $epr->Address] + $options);

function at(int $hour): string
{
    return sprintf('2040-01-02T%02d:00:00Z', $hour);
}

function wildcard(string $namespace, string $name, array|object $value): SoapVar
{
    return new SoapVar($value, SOAP_ENC_OBJECT, "{$name}Type", $namespace, $name, $namespace);
}

function offer(string $start, string $end, Constant|Pmf $demand): array
{
    $contents = [
        'ReservationStartTimeTerm' => ['startTime' => $start],
        'ReservationEndTimeTerm' => ['endTime' => $end],
        'ResourceDescriptionTerm' => ['resource' => 'urn:quartermaster:pool:compute'],
        'ReservationIntervalsTerm' => [
            'intervals' => [['quantity' => $demand, 'intervalStart' => 'PT0S']],
        ],
    ];
    $terms = [];
    foreach ($contents as $name => $content) {
        $terms[] = ['Name' => $name, 'ServiceName' => 'app', 'any' => wildcard(QM, $name, $content)];
    }
    return [
        'Context' => ['ServiceProvider' => 'AgreementResponder'],
        'Terms' => ['All' => ['ServiceDescriptionTerm' => $terms]],
    ];
}

function answering(string $offerId, string $state): array
{
    return [
        'CounterOfferTo' => $offerId,
        'Creator' => 'NegotiationInitiator',
        'State' => [$state => new stdClass()],
    ];
}

function report(string $scenario, bool $passed): void
{
    if (!$passed) {
        fwrite(STDERR, "failed $scenario\n");
        exit(1);
    }
    echo "ok $scenario\n";
}

$demand = new Pmf([['value' => 2, 'prob' => 0.95], ['value' => 8, 'prob' => 0.05]]);
$created = $factory->CreateAgreement(['AgreementOffer' => offer(at(9), at(17), $demand)]);
$first = $portAt($created->CreatedAgreementEPR);
echo "ok book\n";

$opened = $factory->InitiateNegotiation(['NegotiationContext' => [
    'NegotiationType' => ['Negotiation' => new stdClass()],
    'AgreementResponder' => 'NegotiationResponder',
]]);
$asked = offer(at(16), at(18), new Constant(5)) + [
    'OfferId' => '1',
    'NegotiationOfferContext' => answering('compute', 'Solicited'),
    'NegotiationConstraints' => new stdClass(),
];
$answer = $portAt($opened->CreatedNegotiationEPR)->Negotiate(['NegotiationOffer' => [$asked]]);
$counter = $answer->NegotiationCounterOffer[0];
report('negotiate', isset($counter->NegotiationOfferContext->State->Acceptable));

// PHP reads a wildcard as [name => value], and writes it only from a SoapVar.
foreach ($counter->Terms->All->ServiceDescriptionTerm as $term) {
    $term->any = wildcard(QM, key($term->any), current($term->any));
}
$factory->CreateAgreement([
    'AgreementOffer' => [
        'Name' => $counter->Name ?? null,
        'Context' => $counter->Context,
        'Terms' => $counter->Terms,
    ],
    'any' => wildcard(NEGOTIATION, 'NegotiationExtension', [
        'ResponderNegotiationEPR' => $opened->CreatedNegotiationEPR,
        'NegotiationOfferContext' => answering($counter->OfferId, 'Acceptable'),
    ]),
]);
echo "ok commit\n";

$renewed = $first->SetTerminationTime(['RequestedTerminationTime' => at(12)]);
report('renew', $renewed->NewTerminationTime === at(12));

$code = null;
try {
    $factory->CreateAgreement(['AgreementOffer' => offer(at(9), at(17), new Constant(11))]);
} catch (SoapFault $fault) {
    $code = $fault->detail->ContinuingFault->ErrorCode;
}
report('fault', $code === 'NoCapacity');

$first->Terminate([]);
echo "ok terminate\n";
