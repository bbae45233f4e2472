"""The pages agree with the product, and with each other."""

import re
import shlex
import tomllib
from functools import cache
from unittest.mock import patch

import pytest
from lxml import etree
from typer.main import get_command
from werkzeug.routing import Rule

from quartermaster import experts
from quartermaster.cli import application
from quartermaster.formats.reservation_file.reader import ReservationFile
from quartermaster.formats.site_file.site import SiteFile
from quartermaster.server.application import create_application
from quartermaster.wire import faults
from tests.docs import pages
from tests.docs.pages import PAGES, ROOT, name_of, text_of

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


@cache
def _program():
    return get_command(application())


def _command_in(words):
    """With the words that follow its name."""
    command = _program()
    while words and hasattr(command, "commands") and words[0].islower() and words[0][0] != "-":
        assert words[0] in command.commands, f"No command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def _arguments(line):
    words = shlex.split(re.sub(r"\$\(.*?\)", "X", line), comments=True)[1:]
    ends = [n for n, word in enumerate(words) if word in (">", "<", "|", "&", "&&")]
    return words[: min(ends, default=len(words))]


@each_page
def test_each_command_line_parses(page):
    for _, block in pages.blocks(page):
        for line in pages.lines_of(block):
            if line.startswith("quartermaster "):
                command, arguments = _command_in(_arguments(line))
                command.make_context(line, arguments)


@each_page
def test_commands_and_flags_in_running_text_exist(page):
    for span in pages.spans(page):
        if span.startswith("quartermaster "):
            command, arguments = _command_in(_arguments(span))
            known = {"--help"}.union(*(flag.opts + flag.secondary_opts for flag in command.params))
            assert set(re.findall(r"--[a-z-]+", " ".join(arguments))) <= known, span


@each_page
def test_each_toml_snippet_is_part_of_a_real_file(page):
    for language, block in pages.blocks(page):
        table = tomllib.loads(block) if language == "toml" else {}
        if "parts" in table:
            ReservationFile.model_validate(table)
        # The others are a package's pyproject.toml, and scenarios.
        elif table and not {"project", "kind"} & {*table}:
            SiteFile.model_validate({"pools": {}} | table)


@each_page
def test_each_python_snippet_compiles(page):
    for language, block in pages.blocks(page):
        if language == "python":
            compile(block, name_of(page), "exec")


@each_page
def test_each_relative_link_leads_somewhere(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in pages.anchors(target))

    assert [link for link in pages.relative_links(page) if not resolves(link)] == []


def _missing(names, page):
    assert names
    text = text_of(page)
    return [name for name in names if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]


def test_the_index_lists_every_page():
    names = [page.name for page in ROOT.glob("docs/*.md") if page.name != "README.md"]
    assert _missing(names, "README.md") == []


def test_the_architecture_lists_every_package():
    packages = [f"`{file.parent.name}`" for file in ROOT.glob("quartermaster/*/__init__.py")]
    assert _missing(packages, "architecture.md") == []


def test_the_protocol_lists_every_fault_code():
    assert _missing([kind.code for kind in faults._TAGS], "protocol.md") == []


def test_the_protocol_lists_every_operation():
    wsdl = etree.parse(ROOT / "wsdl/agreement.wsdl")
    operations = [each.get("name") for each in wsdl.iterfind("{*}portType/{*}operation")]
    assert _missing(operations, "protocol.md") == []


def test_the_protocol_lists_every_route(site):
    with patch("quartermaster.server.application.Rule", wraps=Rule) as rule:
        create_application(site)
    routes = [call.args[0].partition("<")[0].rstrip("/") for call in rule.call_args_list]
    assert _missing(routes, "protocol.md") == []


def test_the_operations_page_lists_every_background_task():
    source = (ROOT / "quartermaster/server/tasks/periodic.py").read_text()
    names = [f"`{name}`" for name in re.findall(r'PeriodicTask\("(\w+)"', source)]
    assert _missing(names, "operations.md") == []


def test_the_experts_page_lists_its_public_names():
    assert _missing(experts.__all__, "experts.md") == []


def test_the_benchmarks_page_lists_every_benchmark():
    files = [file for file in ROOT.glob("benchmarks/*.py") if "__main__" in file.read_text()]
    assert _missing([f"benchmarks.{file.stem}" for file in files], "benchmarks.md") == []
