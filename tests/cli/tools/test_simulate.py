import csv
from pathlib import Path

import pytest
from lxml import etree

SMALL = """\
kind = "hybrid-market"
seeds = 2
steps = 20
pool = { leased = 4, auctioned = 4 }
demand = { request_rates = [0.5, 1], job_sizes = [1, 4], job_steps = 3 }
clients = { count = 5 }
funding = { per_step = 10, recharge_steps = 5 }
"""


def write(old="", new=""):
    assert old in SMALL
    Path("s.toml").write_text(SMALL.replace(old, new, 1))


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_same_seed_gives_the_same_bytes_and_another_seed_others(run):
    write()
    first = run("simulate s.toml --seed 7 --out a")
    assert "seeds 7 to 8" in first
    # As Notepad saves it, and with the levels in another order.
    text = SMALL.replace("[1, 4]", "[4, 1]")
    Path("s.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert run("simulate s.toml --seed 7 --out b/c") == first
    assert files_in("a") == files_in("b/c")
    run("simulate s.toml --seed 8 --out a")
    assert files_in("a")["3-prices.csv"] != files_in("b/c")["3-prices.csv"]


def test_the_terminal_json_and_files_tell_the_same(run):
    write()
    report, shown = run("simulate s.toml --json --out out"), run("simulate s.toml")
    prices = report["tables"][2]
    with Path("out/3-prices.csv").open(newline="") as file:
        headings, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert headings == prices["headings"]
    assert [[None if cell == "" else cell for cell in row] for row in rows] == prices["rows"]
    funding, *numbers = prices["rows"][0]
    assert [funding, *(f"{n:g}" for n in numbers)] in map(str.split, shown.splitlines())
    for finding in report["findings"]:
        assert f"{'Holds' if finding['holds'] else 'Does not hold'}: {finding['claim']}" in shown
    titles = [etree.parse(path).findtext("{*}title") for path in sorted(Path("out").glob("*.svg"))]
    assert titles == [chart["name"] for chart in report["charts"]]


def test_a_market_with_no_trade_confirms_nothing(run):
    write("[0.5, 1]", "[0.001, 0.002]")
    report = run("simulate s.toml --json --out out")
    assert not any(finding["holds"] for finding in report["findings"])
    assert report["tables"][0]["rows"][0][3:] == [None] * 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('kind = "hybrid-market"', "", "kind is missing"),
        ("hybrid-market", "hybrid_market", 'Did you mean "hybrid-market"?'),
        ('"hybrid-market"', "[1]", "kind [1] is unknown"),
        ("steps = 20", "steps = ", "not valid TOML"),
        ("leased", "leasd", "pool: Unknown key 'leasd'. Did you mean \"leased\"?"),
        ("count = 5", "", "clients.count is missing"),
        ("count = 5", 'count = "5"', "clients.count must be a whole number"),
        ("seeds = 2", "seeds = 1", "seeds: Input should be greater than or equal to 2"),
        ("per_step = 10", "per_step = nan", "funding.per_step"),
        ("[0.5, 1]", "[0.5, inf]", "demand.request_rates[2]"),
        ("[1, 4]", "[4, 4]", "demand.job_sizes: List from 2 to 8 different numbers"),
        ("2\nsteps = 20", "100\nsteps = 100000", "80,000,000 steps, and the limit is 2,000,000"),
        ("2\nsteps = 20", "2\nsteps = 100000", "Lower seeds, steps or demand.request_rates"),
        (
            "1], job_sizes = [1, 4], job_steps = 3",
            "99], job_sizes = [1, 4], job_steps = 9999",
            "demand.job_steps",
        ),
    ],
)
def test_a_mistake_in_a_scenario_names_its_key_and_writes_nothing(run, old, new, message):
    write(old, new)
    assert message in run("simulate s.toml --out out", status=2)
    assert not Path("out").exists()


def test_a_missing_scenario_and_a_file_in_place_of_the_folder_are_named(run):
    assert "s.toml cannot be read" in run("simulate s.toml", status=2)
    write()
    assert "--out s.toml must name a folder" in run("simulate s.toml --out s.toml", status=2)
    assert Path("s.toml").read_text() == SMALL
