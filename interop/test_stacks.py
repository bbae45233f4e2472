"""The examples in stacks/, each built from the live WSDL by a SOAP stack that is not ours."""

import pytest

from interop.scenarios import SCENARIOS, SIGNING, STACKS, ToolsAbsent, run_stack

KEY_REFERENCES = {
    "X509Data",
    "KeyIdentifier X509SubjectKeyIdentifier",
    "KeyIdentifier ThumbprintSHA1",
    "KeyIdentifier X509v3",
    "Reference X509v3",
    "Reference X509PKIPathv1",
}


@pytest.mark.parametrize("stack", STACKS, ids=lambda stack: stack.name)
def test_a_foreign_stack_passes_every_scenario(stack, site, tmp_path_factory):
    try:
        outcome = run_stack(stack, site, tmp_path_factory.mktemp(stack.name))
    except ToolsAbsent as reason:
        pytest.skip(str(reason))
    assert (outcome.exit_status, outcome.passed) == (0, SCENARIOS), outcome.output
    assert outcome.key_references == (KEY_REFERENCES if stack.name in SIGNING else set())


def scripted(folder, script):
    (folder / "run").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "run").chmod(0o755)
    return folder


def test_a_client_that_only_prints_ok_passes_nothing(site, tmp_path):
    stack = scripted(tmp_path, f"printf 'ok %s\\n' {' '.join(SCENARIOS)}")
    outcome = run_stack(stack, site, tmp_path)
    assert (outcome.output.count("ok "), outcome.passed) == (6, ())


def test_a_stack_without_its_tools_says_what_is_missing(site, tmp_path):
    stack = scripted(tmp_path, "echo 'Install php-soap.' >&2; exit 77")
    with pytest.raises(ToolsAbsent, match="Install php-soap"):
        run_stack(stack, site, tmp_path)
