"""Someone who follows a page, block by block, in the present folder.

- A `toml` block that starts with `# FILE` or `# add to FILE` is saved there.
- Each line of an `sh` block must succeed, or be refused if it ends in `# refused`.
- A `python` block is run.
- Each line of a `text` block must be in what the block before it printed.

Commands and servers run in this process, and a free port stands for each one that a page names.
"""

import io
import os
import re
import shlex
import subprocess
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

from typer.main import get_command
from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.cli.access import database_url
from quartermaster.server.application import create_application
from quartermaster.services.site import Site
from tests.docs.pages import blocks, lines_of
from tests.support.threads import serving

PASSWORD = "the password that you chose"
# tests/system/test_installed.py installs the package, and tests/enforcement/clusters has a real
# Slurm and Kubernetes.
_TESTED_ELSEWHERE = ("python3 -m venv", ". .venv", "pip install", "sbatch", "kubectl")


class Reader:
    def __init__(self, stack):
        self._stack = stack
        self._program = get_command(application())
        # The runner would build every command anew for each line, which is most of a line's time.
        stack.enter_context(patch("typer.testing._get_command", return_value=self._program))
        self._urls = {}
        self._printed = {}

    def follow(self, page):
        output = ""
        for language, block in blocks(page):
            match language:
                case "toml":
                    self._save(self._here(block))
                case "sh":
                    output = "".join(self.type(line) for line in lines_of(block))
                case "python":
                    with redirect_stdout(io.StringIO()) as printed:
                        exec(self._here(block), {"password": PASSWORD})
                    output = printed.getvalue()
                case _:
                    for line in lines_of(block):
                        assert " ".join(line.split()) in " ".join(output.split())

    def type(self, line):
        words = shlex.split(self._here(line), comments=True)
        if line.startswith(_TESTED_ELSEWHERE):
            output = ""
        elif words[0] == "export":
            os.environ.update(word.split("=", 1) for word in words[1:])
            output = ""
        elif words[:2] == ["quartermaster", "serve"]:
            output = self._serve(words[2:])
        elif words[0] == "quartermaster":
            output = self._command(words[1:], status=int(line.endswith("# refused")))
        else:
            output = subprocess.check_output(self._here(line), shell=True, text=True)
        self._printed[line] = output
        return output

    def output_of(self, start):
        """Of the last line that started so."""
        return [text for line, text in self._printed.items() if line.startswith(start)][-1]

    def url(self, port=8080):
        return self._urls[port]

    def _here(self, text):
        """Only a server that this reader started is ever called."""
        return re.sub(r"http://127\.0\.0\.1:(\d+)", lambda found: self.url(int(found[1])), text)

    def _save(self, block):
        adding, name = re.match(r"# (add to )?(\S+)\n", block).groups()
        with Path(name).open("a" if adding else "w", encoding="utf-8") as file:
            file.write(block)

    def _serve(self, arguments):
        serve = self._program.commands["serve"]
        flags = serve.make_context("serve", arguments).params
        url = database_url(flags["data"] and Path(flags["data"]), flags["database"])
        site = self._stack.enter_context(Site.open(url))
        self._urls[flags["port"]] = self._stack.enter_context(serving(create_application(site)))
        return ""

    def _command(self, words, status):
        typed = "1\n" if "--negotiate" in words else f"{PASSWORD}\n"
        target = None
        match words[-2:]:
            case ["<", name]:
                words, typed = words[:-2], Path(name).read_text(encoding="utf-8")
            case [">", name]:
                words, target = words[:-2], Path(name)
        if words[:2] == ["user", "add"]:
            words = [*words, "--password-stdin"]  # There is no terminal to ask at.
        result = CliRunner().invoke(application(words), words, input=typed, catch_exceptions=False)
        assert result.exit_code == status, f"{shlex.join(words)}\n{result.output}"
        if target:
            target.write_text(result.stdout, encoding="utf-8")
        return result.output
