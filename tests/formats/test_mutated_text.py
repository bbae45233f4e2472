"""Damaged text gives a value or one of our errors, never another exception."""

from collections import Counter
from pathlib import Path
from random import Random

import pytest

from quartermaster.formats.parsing.quantities import parse_quantity
from quartermaster.formats.parsing.times import parse_length, parse_moment
from quartermaster.formats.reservation_file.reader import read_offer
from quartermaster.formats.site_file.site import read_site
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.time.text import parse_duration, parse_time
from tests.support.mutations import AWKWARD, mutated_text

EXAMPLES = Path(__file__).parents[2] / "examples"


def outcomes(parse, texts):
    counts = Counter()
    for text in texts:
        try:
            parse(text)
            counts["read"] += 1
        except QuartermasterError:
            counts["refused"] += 1
    return counts


@pytest.mark.parametrize(
    ("parse", "samples"),
    [
        (lambda text: parse_duration(text, "field"), ["P2DT9H30M1.5S", "PT90M", "P1W"]),
        (
            lambda text: parse_time(text, "field"),
            ["2040-01-02T09:00:00.5+05:45", "2040-01-02T24:00Z"],
        ),
        (lambda text: parse_length(text, "field"), ["90m", "1w", "PT1H30M"]),
        (
            lambda text: parse_moment(text, "field", "Europe/Berlin"),
            ["2040-03-25 02:30", "2040-01-02"],
        ),
        (parse_quantity, ["1.5 TB", "2..8", "2:0.95,8:0.05", "lognormal(4,1) cores", "poisson(3)"]),
    ],
)
def test_mutated_values(parse, samples):
    random = Random(1)
    counts = outcomes(parse, (mutated_text(random, random.choice(samples)) for _ in range(5000)))
    assert min(counts["read"], counts["refused"]) > 50


@pytest.mark.parametrize(
    ("read", "name"),
    [
        (read_site, "site"),
        (read_site, "topology-site"),
        (read_offer, "reservation"),
        (read_offer, "topology"),
    ],
)
def test_mutated_files(read, name, tmp_path):
    random, text, path = Random(1), (EXAMPLES / f"{name}.toml").read_text(), tmp_path / "file.toml"
    settings = [line for line in text.splitlines() if " = " in line and not line.startswith("#")]

    def damaged():
        line, value = random.choice(settings), random.choice(AWKWARD)
        swapped = (
            f"{line.partition(' = ')[0]} = {random.choice([value, value.lower(), repr(value)])}"
        )
        return text.replace(line, random.choice([swapped, swapped, mutated_text(random, line)]), 1)

    def parse(text):
        path.write_text(text)
        read(path)

    counts = outcomes(parse, (damaged() for _ in range(1000)))
    assert min(counts["read"], counts["refused"]) > 20
