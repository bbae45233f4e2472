from fractions import Fraction

import pytest

from quartermaster.model.errors import InvalidOffer
from quartermaster.model.units import conversion


@pytest.mark.parametrize(
    ("units", "pool_units", "factor"),
    [
        ("TiB", "GiB", 1024),
        ("TB", "GiB", Fraction(10**12, 2**30)),
        ("GB", "Gb", 8),
        ("KiB", "bytes", 1024),
        ("Gbit/s", "Mbit/s", 1000),
        ("GB/s", "Gbps", 8),
        ("MW", "kW", 1000),
        ("cores", "millicores", 1000),
        ("node", "nodes", 1),
        ("GPUs", "gpu", 1),
    ],
)
def test_units_of_one_kind_convert_exactly_both_ways(units, pool_units, factor):
    assert conversion(units, pool_units) == factor
    assert conversion(pool_units, units) == 1 / Fraction(factor)


def test_units_default_to_the_pools():
    assert conversion(None, "GiB") == 1


@pytest.mark.parametrize(
    ("units", "pool_units"),
    [
        ("GiB", "nodes"),
        ("cores", "nodes"),
        ("Gbit/s", "GiB"),
        ("gib", "GiB"),
        ("mW", "MW"),
        ("furlongs", "GiB"),
    ],
)
def test_units_of_another_kind_are_refused_by_name(units, pool_units):
    with pytest.raises(InvalidOffer, match=f'"{units}".*"{pool_units}"'):
        conversion(units, pool_units)
