import re
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from quartermaster.cli import application


def test_the_help_fits_a_screen_and_names_every_command(run):
    lines = run("--help").splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 80
    rows = [found[1] for line in lines if (found := re.fullmatch(r"  \S.*?  +(.*)", line))]
    assert sorted(", ".join(rows).split(", ")) == sorted(get_command(application()).commands)


def test_the_daily_commands_come_first(run):
    first = re.search(r"^  (\S.*?)  +(.*)", run("--help"), re.M)
    assert first.groups() == ("Every day", "reserve, list, show, change, renew, cancel")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bid compute -5 --duration 1h", "The bid is -5; it must be from 0"),
        ("bank deposit alice -5", "'-5' is no amount above 0"),
        ("bank withdraw alice -.5", "'-.5' is no amount above 0"),
        ("acquire job -5", "-5"),
    ],
)
def test_a_negative_amount_is_not_taken_for_a_flag(run, alice, line, cause):
    assert cause in run(f"{line} --json", status=2)["message"]


def test_a_misspelt_flag_beside_an_amount_is_still_named(run):
    assert "--duration" in run("bid compute 5 --duraton 1h", status=2)


def test_the_version_is_that_of_the_package(run):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert run("--version") == f"quartermaster {project['version']}\n"
