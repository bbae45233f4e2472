"""Checks of a page in a browser: npm's axe-core, and that nothing sticks out sideways."""

import shutil
import subprocess
from pathlib import Path

import pytest

_SOURCE = Path(__file__).parents[1] / "console" / "axe"
_SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(each => ["serious", "critical"].includes(each.impact))
    .map(each => `${each.id}: ${each.nodes[0].html} ${each.nodes[0].failureSummary}`)"""
_OVERHANG = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


def install_axe(folder):
    """Return the script."""
    if not shutil.which("npm"):
        pytest.skip("npm is not installed: apt install npm.")
    shutil.copytree(_SOURCE, folder, dirs_exist_ok=True)
    flags = ["--prefer-offline", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *flags], cwd=folder, check=True, timeout=600)
    return (folder / "node_modules" / "axe-core" / "axe.min.js").read_text()


def faults_of(script, page):
    """Look at the page wide and light, then dark at a phone's width."""
    page.wait_for_load_state()
    # Through the debugger, so the page's content policy stays on.
    page.evaluate(f"() => {{ {script} }}")
    size, found = page.viewport_size, []
    for scheme, width in (("light", 1280), ("dark", 375)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found += [f"{scheme}, {width} px: {fault}" for fault in page.evaluate(_SERIOUS)]
        if overhang := page.evaluate(_OVERHANG):
            found.append(f"{width} px: the page scrolls {overhang} px sideways")
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(size)
    return found
