"""The README's commands, in a checkout whose packages are already installed."""

import shlex
import shutil
import subprocess
import sys

import pytest

from tests.docs.pages import ROOT, blocks, lines_of


@pytest.fixture
def checkout(tmp_path):
    """Its .venv hands over to this one, so nothing is downloaded."""
    pytest.importorskip("pip", reason="scripts/install replaces a venv that has no pip")
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    for name in ("pyproject.toml", ".venv/installed-base", ".venv/installed-dev"):
        shutil.copy(ROOT / "pyproject.toml", tmp_path / name)
    for name, module in (("python", ""), ("quartermaster", "-m quartermaster")):
        program = tmp_path / ".venv/bin" / name
        program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {module} "$@"\n')
        program.chmod(0o755)
    return tmp_path


def _output(checkout, line, *arguments):
    command = [*shlex.split(line, comments=True), *arguments]
    return subprocess.check_output(command, cwd=checkout, text=True, timeout=300)


def test_the_commands_book_and_run_the_tests(checkout):
    ((_, block),) = blocks(ROOT / "README.md")
    run, quick_tests, all_tests = lines_of(block)
    (checkout / "test_one.py").write_text("def test_sum():\n    assert sum([1, 2]) == 3\n")

    assert "admitted" in _output(checkout, run, "--once")
    for line in (quick_tests, all_tests):
        assert "1 passed" in _output(checkout, line, "--numprocesses=0", "test_one.py")
