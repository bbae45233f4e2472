import pytest

from quartermaster.formats.reservation_file.reader import read_offer
from quartermaster.formats.reservation_file.writer import part_text
from quartermaster.model.agreements.parts import Term
from quartermaster.model.agreements.quantities import Constant, Normal, Pmf
from quartermaster.model.agreements.requirements import Requirement
from quartermaster.model.time.deviations import Spike, Trend
from tests.support.parts import DAY, MONDAY, daily, once

PARTS = [
    once(4, name='say "grüß" \\ [x]'),
    daily(Pmf(((2, 0.95), (8, 0.05))), 0, 17.5, time_zone="Europe/Berlin", group="web"),
    once(
        Normal(4, 1),
        0,
        9999,
        kind="server",
        requires=(Requirement("memory", "64 GiB", "atLeast"),),
        each={"local disk": Constant(4, units="GiB")},
        trend=Trend(0.05, MONDAY + 90 * DAY),
        spikes=(Spike(MONDAY, MONDAY + DAY, Constant(2)),),
        fixed=(Term.END,),
    ),
]


@pytest.mark.parametrize("part", PARTS)
def test_a_written_part_reads_back_the_same(part, tmp_path):
    (path := tmp_path / "offer.toml").write_text(part_text(part), encoding="utf-8")
    assert read_offer(path).parts == (part,)
