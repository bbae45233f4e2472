"""A real OpenID Connect provider on loopback: npm's oidc-provider."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from joserfc.jwk import RSAKey

from tests.support.daemons import daemon, free_ports, listens

CLIENT_ID, CLIENT_SECRET = "quartermaster", "a secret: with+odd/characters%"
_SOURCE = Path(__file__).parents[1] / "console" / "provider"


@dataclass
class Provider:
    issuer: str
    key: RSAKey
    folder: Path
    people: dict = field(default_factory=dict)
    redirect_uris: list = field(default_factory=list)

    def enrol(self, subject, name, *groups, **claims):
        self.people[subject] = {"preferred_username": name, "groups": groups, **claims}
        self.save()

    def register(self, site_url):
        self.redirect_uris.append(f"{site_url}/console/oidc/callback")
        self.save()

    def save(self):
        client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        state = {"client": client, "people": self.people, "redirect_uris": self.redirect_uris}
        (self.folder / "state.json").write_text(json.dumps(state))


@contextmanager
def running_provider(folder):
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("Node.js and npm are not installed: apt install nodejs npm.")
    shutil.copytree(_SOURCE, folder, dirs_exist_ok=True)
    flags = ["--prefer-offline", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *flags], cwd=folder, check=True, timeout=600)
    (port,) = free_ports(1)
    # Another host name than the site's, so that a browser treats it as another site.
    provider = Provider(f"http://localhost:{port}", RSAKey.generate_key(2048, {"kid": "1"}), folder)
    (folder / "key.json").write_text(json.dumps(provider.key.as_dict(private=True)))
    provider.save()
    with daemon(["node", "provider.mjs", str(port)], folder, lambda: listens(port)):
        yield provider
