import io
import subprocess
import sys

import pytest

from quartermaster.cli import output
from tests.support import PASSWORD

HEAVY = {"numpy", "zeep", "xmlschema", "signxml", "cryptography", "rich", "pydantic", "sqlalchemy"}
RUN = """
import atexit, sys
from quartermaster.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""


def loaded_by(*words):
    command = [sys.executable, "-c", RUN, *words]
    done = subprocess.run(command, input=PASSWORD, capture_output=True, text=True, check=True)
    return done.stdout, set(done.stderr.split())


@pytest.mark.parametrize(("command", "shown"), [("list", "No agreements."), ("pools", "compute")])
def test_looking_up_loads_nothing_heavy(server, command, shown):
    text, loaded = loaded_by(command, "--url", server, "--user", "alice", "--password-stdin")
    assert shown in text
    assert "requests" in loaded
    assert not loaded & HEAVY


def test_the_overview_loads_no_command():
    text, loaded = loaded_by("--help")
    assert "list, show" in text
    assert not loaded & {*HEAVY, "quartermaster.model", "quartermaster.cli.tenant"}


def test_a_plain_table_looks_as_rich_would_draw_it(capsys):
    headings, rows = ["Pool", "Name", "End"], [["compute", "", "never"], ["a", "[b] c d e", ""]]
    output.print_table(headings, rows)
    output._print_folded(headings, rows, drawn := io.StringIO())
    assert capsys.readouterr().out == drawn.getvalue()
