import re
from collections import Counter

from benchmarks import full_pools, mix
from benchmarks.mixed_sites import filled_ledger, full_pool


def test_the_mix_is_seeded_and_has_every_kind_and_zone():
    parts = mix.reservations(300)
    assert parts == mix.reservations(300)
    assert {part.time_zone for part in parts} == set(mix.ZONES)
    kinds = Counter(part.recurrence for part in parts)
    assert set(kinds) == {"WEEKLY", "DAILY", "MONTHLY", "PERIODIC", "NONE"}


def test_a_full_pool_has_3_percent_to_spare():
    parts = mix.reservations(20)
    pool = full_pool(parts, 0.5)
    assert round(pool.capacity / filled_ledger(pool, parts).most_needed(mix.NOW), 2) == 1.03


def test_the_benchmark_measures_every_case(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["full_pools", "--quick"])
    full_pools.main()
    printed = capsys.readouterr().out
    for case in (*full_pools.CASES, "Quote for 700 cores"):
        assert re.search(rf"{case}.* [\d,.]+ ms", printed)
    assert printed.count(" times\n") == len(full_pools.CASES)
