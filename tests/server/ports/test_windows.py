"""The advance-reservation profile and JSDL."""

from datetime import timedelta

import pytest

from quartermaster.model.pools import Dimension, Pool
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
from tests.support.soap import term
from tests.wire.booking import amount, at, book, create, end, part, resource, start

ARP, JSDL = "http://www.ogf.org/graap/AR/2009/04/", "http://schemas.ggf.org/jsdl/2005/11/jsdl"
GIB = 2**30


def tag(name, content):
    return f"<{name}>{content}</{name}>"


def standard(name, uri, content):
    return term(name, name, content).replace(f"<{name}>", f'<{name} xmlns="{uri}">')


def window(**fields):
    return standard("AllocationTimeConstraint", ARP, "".join(tag(*f) for f in fields.items()))


def job(**fields):
    resources = tag("Resources", "".join(tag(*field) for field in fields.items()))
    return standard("JobDefinition", JSDL, tag("JobDescription", resources))


def between(low, high):
    return tag("Range", tag("LowerBound", low) + tag("UpperBound", high))


ONE, DAYTIME = tag("Exact", 1), window(StartTime=at(9), EndTime=at(17))


def test_a_window_gets_the_first_stretch_that_fits_and_comes_back(alice, shared):
    book(alice, shared, part("busy", 10, hours=(9, 12)))
    flexible = window(StartTime=at(9), EndTime=at(20), Duration=14400)
    agreement = book(alice, shared, flexible + job(TotalResourceCount=tag("Exact", 3)))
    assert (agreement.start.hour, agreement.end.hour, agreement.pools) == (12, 16, ("compute",))
    assert ">14400<" in agreement.foreign[0].xml
    assert "TotalResourceCount" in agreement.foreign[1].xml


def test_a_duration_alone_means_as_soon_as_possible(alice, shared, clock):
    agreement = book(alice, shared, window(Duration=3600) + resource() + amount(1))
    assert (agreement.start, agreement.end) == (clock.now, clock.now + timedelta(hours=1))


def test_our_terms_win_over_those_that_they_record(alice, shared):
    asked = window(StartTime=at(1), EndTime=at(20), Duration=60) + job(TotalResourceCount=ONE)
    (placed,) = book(alice, shared, asked + part("app", 6)).parts
    assert (placed.start.hour, placed.end.hour, placed.intervals[0].quantity.value) == (9, 17, 6)


@pytest.mark.parametrize(
    ("count", "granted"),
    [
        (between(2, 50), 10),
        (tag("LowerBoundedRange", 3), 3),
        ('<UpperBoundedRange exclusiveBound="true">5</UpperBoundedRange>', 4),
        ('<Exact epsilon="1">6</Exact>', 7),
    ],
)
def test_each_range_type_gives_a_count(alice, shared, count, granted):
    (placed,) = book(alice, shared, DAYTIME + job(TotalResourceCount=count)).parts
    assert placed.intervals[0].quantity.value == granted


def test_a_job_is_matched_by_attributes_and_dimensions(alice, shared, site, clock):
    facts = {"memory": "256 GiB", "cores": "64", "architecture": "arm", "os": "linux"}
    vms = Pool("vms", 64, "cores", dimensions={"memory": Dimension(64, "GiB")})
    apply_pools(site, [*POOLS, Pool("fat", 4, "nodes", attributes=facts), vms], clock.now)
    nodes = job(
        OperatingSystem=tag("OperatingSystemType", tag("OperatingSystemName", "LINUX")),
        CPUArchitecture=tag("CPUArchitectureName", "arm"),
        IndividualCPUCount=tag("Exact", 64),
        IndividualPhysicalMemory=tag("LowerBoundedRange", 128 * GIB),
        TotalResourceCount=ONE,
    )
    (placed,) = book(alice, shared, DAYTIME + nodes).parts
    assert (placed.pool, len(placed.requires)) == ("fat", 4)
    cores = job(TotalCPUCount=tag("Exact", 8), TotalPhysicalMemory=tag("Exact", 64 * GIB))
    assert book(alice, shared, DAYTIME + cores).pools == ("vms",)
    assert alice.send(create(DAYTIME + cores)).code == "NoCapacity"
    assert book(alice, shared, DAYTIME + job(TotalDiskSpace=tag("Exact", GIB))).pools == (
        "storage",
    )


BAD = {
    "cannot promise IndividualCPUSpeed": DAYTIME + job(IndividualCPUSpeed=ONE, TotalCPUCount=ONE),
    "asks for no amount": DAYTIME + job(),
    '"$N" is not a number': DAYTIME + job(TotalResourceCount=tag("Exact", "$N")),
    "needs one jsdl:Exact": DAYTIME + job(TotalResourceCount=ONE * 2),
    "no whole number": DAYTIME + job(TotalResourceCount=between(5, 2)),
    "does not have memory": start(9)
    + end(17)
    + resource()
    + job(IndividualPhysicalMemory=ONE, TotalResourceCount=ONE),
    "4 hours as 14400": window(Duration="PT4H") + resource() + amount(1),
    "EndTime or a Duration": window(StartTime=at(9)) + resource() + amount(1),
    "Length is unknown": window(Length=60) + resource() + amount(1),
    "no longer than its window": window(StartTime=at(9), EndTime=at(10), Duration=7200)
    + resource()
    + amount(1),
}


@pytest.mark.parametrize("cause", BAD)
def test_what_cannot_be_honoured_is_refused(alice, cause):
    reply = alice.send(create(BAD[cause]))
    assert reply.code == "InvalidOffer"
    assert cause in reply.description
