from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lxml import etree

from quartermaster.model import errors
from quartermaster.model import quantities as q
from quartermaster.model.agreements import Offer
from quartermaster.model.parts import Interval, Part, Recurrence, Term
from quartermaster.model.shortfalls import NoCapacity, Shortfall
from quartermaster.wire.documents import parse
from quartermaster.wire.faults import UnknownProperty, read_fault, write_fault
from quartermaster.wire.offers import read_offer, write_offer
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


@st.composite
def parts(draw):
    start, end = sorted(draw(st.sets(times, min_size=2, max_size=2)))
    levels = draw(st.dictionaries(offsets, quantities(), min_size=1, max_size=4))
    recurrence = draw(st.sampled_from(Recurrence))
    if recurrence is Recurrence.PERIODIC:
        levels[max(levels) + timedelta(hours=1)] = q.Constant(0)
    return Part(
        name=draw(labels),
        pool=draw(st.sampled_from(["compute", "gpu.a100@north"])),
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


offers = st.builds(
    Offer,
    parts=st.lists(parts(), min_size=1, max_size=3, unique_by=lambda part: part.name).map(tuple),
    agreement_id=st.none() | labels,
    name=st.none() | labels,
    expiration_time=st.none() | times,
    initial_termination=st.none() | times | offsets,
)


@settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(offers)
def test_an_offer_is_valid_xml_and_comes_back_the_same(offer):
    element = parse(etree.tostring(write_offer(offer)))
    check_message(element)
    assert read_offer(element) == offer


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
