"""The product as users get it: in a venv of its own, with no checkout and no development tools."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import requests
import zeep
from uv import find_uv_bin

from tests.support import PASSWORD
from tests.support.processes import launched
from tests.system.tenants import book, offer_of, state_of

CHECKOUT = Path(__file__).parents[2]
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("PYTHON", "QUARTERMASTER_", "GIT_"))
}


def run(*command, cwd, stdin=""):
    result = subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT, input=stdin, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def as_wheel(source, folder):
    # uv builds the wheel from the source distribution, so this tries both.
    run(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", folder, cwd=source)
    return next(folder.glob("*.whl"))


def as_git_url(source, folder):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    repository = shutil.copytree(source, folder)
    settings = ["user.name=test", "user.email=test@example.org", "commit.gpgsign=false"]
    git = ["git", *(word for setting in settings for word in ("-c", setting))]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Snapshot"]):
        run(*git, *step, cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.fixture(params=[as_wheel, as_git_url])
def program(request, tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    # A copy of the files rather than a clone, so that uncommitted work is tested too.
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    shutil.copy(CHECKOUT / ".gitignore", source)
    requirement = request.param(source, tmp_path / "release")
    run(find_uv_bin(), "venv", "--python", sys.executable, venv, cwd=tmp_path)
    run(find_uv_bin(), "pip", "install", "--python", venv, requirement, cwd=tmp_path)
    for folder in (source, tmp_path / "release"):
        shutil.rmtree(folder)
    return venv / "bin" / "quartermaster"


def test_installed_outside_the_checkout_it_serves_its_wsdl_and_books(program, tmp_path):
    (tmp_path / "site.toml").write_text('[pools.compute]\ncapacity = 10\nunits = "nodes"\n')
    data = ("--data", "data")
    run(program, "apply", "site.toml", *data, cwd=tmp_path)
    run(program, "user", "add", "alice", "--password-stdin", *data, cwd=tmp_path, stdin=PASSWORD)

    with launched(*data, program=[program], cwd=tmp_path, env=ENVIRONMENT) as server:
        with zeep.Client(f"{server.url}/services/AgreementFactory?wsdl") as client:
            assert "CreateAgreement" in dir(client.service)
        code, key = book(server.url, offer_of(6, "first"))
        assert (code, state_of(server.url, key)) == ("admitted", "Observed")
        assert book(server.url, offer_of(5, "second"))[0] == "NoCapacity"
        # The installed client, too, must find all that it needs.
        tenant = ("--url", server.url, "--user", "alice", "--password-stdin")
        assert "first" in run(program, "list", "--json", *tenant, cwd=tmp_path, stdin=PASSWORD)
        assert "Sign in" in requests.get(server.url, timeout=60).text

    # Its help leads to the manual, and each file that the manual tells users to use is there.
    shared = Path(re.search(r"manual.*: (.+)", run(program, "--help", cwd=tmp_path))[1])
    manual = "".join(page.read_text() for page in shared.glob("docs/*.md"))
    named = set(re.findall(r"\b(?:examples|deploy|interop/stacks)/[\w./-]*\w", manual))
    assert "deploy/quartermaster.service" in named
    assert [name for name in named if not (shared / name).exists()] == []
