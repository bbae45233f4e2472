from dataclasses import replace

import pytest

from quartermaster.model.agreements.choices import Choice, Option
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant, Pmf, Range
from quartermaster.model.agreements.requirements import Requirement, ZoneRule
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidOffer, LimitReached
from quartermaster.model.pools import Dimension, Pool
from quartermaster.model.time.deviations import Spike
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
from tests.support.parts import BOB, DAY, HOUR, MINUTE, MONDAY, once


def choice(kind, *parts):
    return Choice(kind, tuple(Option((part,)) for part in parts))


def server(name, zone, memory, cores=10):
    attributes = {"zone": zone, "memory": memory, "architecture": "x86_64"}
    dimensions = {"memory": Dimension(64, "GiB")}
    return Pool(name, cores, "cores", kind="server", attributes=attributes, dimensions=dimensions)


@pytest.fixture
def topology(site, clock):
    pools = [server("a1", "a", "128 GiB"), server("a2", "a", "1 TiB"), server("b1", "b", "128GiB")]
    apply_pools(site, pools, clock.now)


def anywhere(amount, name, *requires, **terms):
    return once(amount, name=name, pool=None, kind="server", requires=requires, **terms)


def test_exactly_one_books_the_first_option_that_fits(book):
    options = choice("ExactlyOne", once(11), once(7), once(1))
    assert book(choices=(options,)).parts == (once(7),)


def test_one_or_more_books_as_many_as_fit(book):
    parts = [once(amount, name=str(amount)) for amount in (11, 6, 5, 4)]
    assert book(choices=(choice("OneOrMore", *parts),)).parts == (parts[1], parts[3])


def test_a_late_clash_with_the_first_choice_is_found_without_trying_those_between(book):
    first = choice("ExactlyOne", once(9, 1, 2, name="first"), once(1, 1, 2, name="first"))
    between = [
        choice("ExactlyOne", *(once(n, h, h + 1, name=str(h)) for n in (2, 1)))
        for h in range(3, 43)
    ]
    last = choice("ExactlyOne", once(9, 1, 2, name="last"), once(8, 1, 2, name="last"))
    parts = book(choices=(first, *between, last)).parts
    assert [part.intervals[0].quantity.value for part in parts] == [1, *[2] * 40, 9]


def test_an_impossible_packing_is_refused_after_a_bounded_search(book):
    slots = [[once(10, h, h + 1, name=str(n)) for h in range(1, 13)] for n in range(13)]
    with pytest.raises(NoCapacity):
        book(choices=tuple(choice("ExactlyOne", *options) for options in slots))


def test_an_optional_part_gives_way_and_comes_back_ignored(book):
    extra = once(5, name="extra", optional=("intervals",))
    agreement = book(extra, once(6))
    assert (agreement.parts, agreement.ignored) == ((once(6),), (extra,))


def test_parts_with_one_window_start_together_as_early_as_they_can(book):
    book(once(6, 1, 10), once(6, 13, 20, name="b"), by=BOB)
    web, database = (once(3, 1, 120, duration=4 * HOUR, name=name) for name in ("web", "db"))
    assert book(web, database).parts == (once(3, 20, 24, name="web"), once(3, 20, 24, name="db"))
    with pytest.raises(NoCapacity):
        book(once(5, 1, 23, duration=4 * HOUR))


@pytest.mark.usefixtures("topology")
def test_the_site_chooses_pools_by_attributes_and_zone_rules(book):
    web = anywhere(4, "web", Requirement("architecture", "X86_64"))
    database = anywhere(4, "db", Requirement("memory", "512 GB", "atLeast"))
    apart = book(web, database, zone_rules=(ZoneRule("different", ("web", "db")),))
    together = book(web, database, zone_rules=(ZoneRule("same", ("web", "db")),))
    assert (apart.pools, together.pools) == (("a2", "b1"), ("a1", "a2"))


@pytest.mark.usefixtures("topology")
def test_a_part_that_matches_nothing_is_told_what_each_pool_lacks(book):
    with pytest.raises(InvalidOffer, match='"a2" does not have memory >= 2 TiB'):
        book(anywhere(1, "db", Requirement("memory", "2 TiB", "atLeast")))
    with pytest.raises(InvalidOffer, match="a and b and c in different zones"):
        book(*(anywhere(1, n) for n in "abc"), zone_rules=(ZoneRule("different", tuple("abc")),))


@pytest.mark.usefixtures("topology")
def test_every_dimension_must_fit(book):
    each = {"memory": Constant(16384, units="MiB")}
    with pytest.raises(NoCapacity, match="short by 16 GiB of memory"):
        book(once(5, pool="a1", each=each))
    assert book(once(Range(1, 10), pool="a1", each=each)).parts[0].intervals[0].quantity.value == 4
    assert book(anywhere(1, "next", each=each)).pools == ("a2",)


@pytest.fixture
def constrained(site, clock):
    constraints = Constraints(
        min_length=HOUR,
        max_length=7 * DAY,
        min_quantity=2,
        max_quantity=8,
        min_notice=DAY,
        max_notice=60 * DAY,
    )
    apply_pools(site, [replace(POOLS[0], constraints=constraints)], clock.now)


@pytest.mark.usefixtures("constrained")
@pytest.mark.parametrize(
    ("part", "rule"),
    [
        (once(4, 9, 9.5), "length of at least 1 hour"),
        (once(4, 9, None), "length of at most 7 days"),
        (once(1), "at least 2 nodes"),
        (once(Pmf(((2, 0.999), (9, 0.001)))), "at most 8 nodes"),
        (once(4, -740, -730), "notice of at least 1 day"),
        (once(4, 900, 910), "notice of at most 60 days"),
    ],
)
def test_creation_constraints_are_enforced(book, part, rule):
    with pytest.raises(InvalidOffer, match=rule):
        book(part)


@pytest.mark.usefixtures("constrained")
def test_ranges_and_windows_are_fitted_to_the_constraints(book, clock):
    (part,) = book(once(Range(1, 99), -744, 1, duration=HOUR)).parts
    assert (part.start, part.intervals[0].quantity) == (clock.now + DAY, Constant(8))


def test_a_request_that_needs_too_much_searching_is_refused_and_leaves_nothing(book, free):
    levels = tuple(Interval(n * MINUTE, Range(1, 11)) for n in range(5000))
    spike = Spike(MONDAY + 9 * HOUR, MONDAY + 10 * HOUR, Constant(1))
    with pytest.raises(LimitReached, match="more searching"):
        book(once(0, 9, 100, intervals=levels, spikes=(spike,)))
    assert free() == [10]
