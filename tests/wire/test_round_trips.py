from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lxml import etree

from quartermaster.model import errors
from quartermaster.model.agreements import quantities as q
from quartermaster.model.agreements.agreement import Agreement, Offer, State, Version
from quartermaster.model.agreements.choices import Choice, Option
from quartermaster.model.agreements.parts import Interval, Part, Recurrence, Term
from quartermaster.model.agreements.requirements import Requirement, ZoneRule
from quartermaster.model.agreements.shortfalls import NoCapacity, Shortfall
from quartermaster.model.time.deviations import Skip, Spike, Trend
from quartermaster.wire.agreement.offers import read_offer, write_offer
from quartermaster.wire.agreement.properties import properties_of, read_agreement, read_version
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import new
from quartermaster.wire.faults import UnknownProperty, read_fault, write_fault
from quartermaster.wire.namespaces import QM
from quartermaster.wire.terms.foreign import keep
from quartermaster.wire.validation import check_message
from tests.support import soap

NOW = datetime(2027, 1, 1, tzinfo=UTC)
labels = st.text("ab <>&\"'é漢😀]", min_size=1, max_size=8).filter(str.strip)
amounts = st.floats(0, 1e18)
times = st.datetimes(timezones=st.just(UTC))
offsets = st.timedeltas(timedelta(0), timedelta(days=36_000))
terms = st.sampled_from(Term)


@st.composite
def quantities(draw):
    low, high = sorted([draw(amounts), draw(amounts)])
    prob = draw(st.floats(0, 1))
    choices = [
        (q.Constant, low),
        (q.Range, low, high),
        (q.Pmf, ((high, prob), (low, 1 - prob))),
        (q.Normal, high, low),
        (q.LogNormal, max(high, 1), low),
        (q.Uniform, low, high),
        (q.Poisson, prob * 1e6),
    ]
    kind, *fields = draw(st.sampled_from(choices))
    return kind(*fields, units=draw(st.none() | labels))


def few(strategy):
    return st.lists(strategy, max_size=2).map(tuple)


@st.composite
def parts(draw, name):
    start, end = sorted(draw(st.sets(times, min_size=2, max_size=2)))
    levels = draw(st.dictionaries(offsets, quantities(), min_size=1, max_size=4))
    recurrence = draw(st.sampled_from(Recurrence))
    if recurrence is Recurrence.PERIODIC:
        levels[max(levels) + timedelta(hours=1)] = q.Constant(0)
    level = quantities().filter(lambda quantity: not isinstance(quantity, q.Range))
    deviations = {
        "trend": st.none() | st.builds(Trend, st.floats(-0.5, 1), st.just(start)),
        "skips": few(st.just(Skip(start, end))),
        "spikes": few(st.builds(Spike, st.just(start), st.just(end), level)),
    }
    window = {"duration": st.just(min(end - start, timedelta(hours=4)))}
    tests = st.sampled_from(["equals", "atLeast", "atMost"])
    return Part(
        **draw(st.fixed_dictionaries(deviations) | st.fixed_dictionaries(window)),
        kind=draw(st.none() | labels),
        requires=draw(few(st.builds(Requirement, labels, st.just("8 GiB"), tests))),
        each=draw(
            st.dictionaries(
                labels, st.builds(q.Constant, amounts, units=st.none() | labels), max_size=2
            )
        ),
        name=name,
        pool=draw(st.sampled_from([None, "compute", "gpu.a100@north"])),
        start=start,
        end=draw(st.sampled_from([end, None])),
        intervals=tuple(Interval(*level) for level in levels.items()),
        recurrence=recurrence,
        time_zone=draw(st.sampled_from(["UTC", "Europe/Berlin", "Etc/GMT+5"])),
        group=draw(st.none() | labels),
        fixed=tuple(draw(st.sets(terms))),
        optional=tuple(draw(st.sets(terms))),
        term_names=draw(st.dictionaries(terms, labels)),
    )


def kept(xml):
    return keep(parse(soap.envelope(xml).encode()).find(".//{*}Body/*/*"))


NOTE = kept("<wsag:Context><other:Note>other:gold</other:Note></wsag:Context>")
AUDIT = kept(f"<wsag:All>{soap.term('audit', 'other:Audit', 'rp:Any')}</wsag:All>")


@st.composite
def options(draw, name, depth):
    choices = ()
    if depth and draw(st.booleans()):
        kind = draw(st.sampled_from(["ExactlyOne", "OneOrMore"]))
        names = [name + letter for letter in ("aa" if kind == "ExactlyOne" else "ab")]
        choices = (Choice(kind, tuple(draw(options(inner, depth - 1)) for inner in names)),)
    return Option((draw(parts(name)),), choices, draw(few(st.just(AUDIT))))


@st.composite
def offers(draw):
    name = draw(labels)
    tree = draw(options(name, depth=2))
    left_out = [replace(draw(parts("extra")), optional=(Term.RESOURCE,))][: draw(st.integers(0, 1))]
    relation = draw(st.sampled_from(["same", "different"]))
    return Offer(
        parts=tree.parts,
        choices=tree.choices,
        foreign=draw(few(st.just(NOTE))) + tree.foreign,
        ignored=tuple(left_out),
        zone_rules=tuple(ZoneRule(relation, (name, part.name)) for part in left_out),
        agreement_id=draw(st.none() | labels),
        name=draw(st.none() | labels),
        expiration_time=draw(st.none() | times),
        initial_termination=draw(st.none() | times | offsets),
    )


seeded = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)


@seeded
@given(offers())
def test_an_offer_is_valid_xml_and_comes_back_the_same(offer):
    element = parse(etree.tostring(write_offer(offer)))
    check_message(element)
    assert read_offer(element) == offer


@seeded
@given(
    offers(),
    st.sampled_from(["Pending", "Observed", "Rejected"]),
    st.none() | times,
    st.none() | labels,
)
def test_an_agreement_and_its_versions_come_back_the_same(offer, state, changed_at, reason):
    shared = ("name", "parts", "ignored", "zone_rules", "foreign", "expiration_time")
    agreement = Agreement(
        **{field: getattr(offer, field) for field in shared},
        key="k",
        agreement_id="id",
        tenant="alice",
        state=State(state),
        created_at=NOW,
        termination_time=None,
        version=2,
        changed_at=changed_at,
        reason=reason,
    )
    version = Version(1, NOW, offer.parts)
    reply = new("reply")
    for write in properties_of(agreement, NOW, lambda: [version]).values():
        reply.extend(write())
    received = parse(etree.tostring(reply))
    for element in received:
        check_message(element)
    assert read_agreement(received) == agreement
    assert read_version(received.find(QM("AgreementVersion"))) == version


@pytest.mark.parametrize(
    "kind",
    [
        errors.InvalidRequest,
        errors.InvalidOffer,
        errors.AgreementIdInUse,
        errors.NotAuthenticated,
        errors.ResourceUnknown,
        errors.TerminationTimeRejected,
        errors.Unavailable,
        UnknownProperty,
    ],
)
def test_a_fault_comes_back_as_the_class_that_was_raised(kind):
    error = read_fault(write_fault(kind("Why."), NOW), "Why.")
    assert (type(error), str(error)) == (kind, "Why.")


@pytest.mark.parametrize(("end", "exact"), [(None, False), (NOW + timedelta(hours=1), True)])
def test_no_capacity_keeps_its_shortfall(end, exact):
    figures = {"short_by": 0.1, "largest_fit": 4, "probability": 0.857375, "assurance": 0.99}
    shortfall = Shortfall(part="a", pool="p", units="u", start=NOW, end=end, exact=exact, **figures)
    assert read_fault(write_fault(NoCapacity(shortfall), NOW), "").shortfall == shortfall


@pytest.mark.parametrize("detail", [None, etree.Element("detail")])
def test_a_foreign_fault_is_the_root_error(detail):
    assert type(read_fault(detail, "Bad gateway")) is errors.QuartermasterError


def test_threads_never_see_each_others_schema_errors():
    def verdict(n):
        body = soap.offer(soap.interval(soap.constant(f"x{n}x" if n % 2 else n)))
        try:
            check_message(parse(soap.envelope(body).encode())[1][0])
        except errors.InvalidOffer as error:
            return f"x{n}x" in str(error)
        return "valid"

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(verdict, range(200))) == ["valid", True] * 100
