"""A temporary site with a real server, for the demo and the examples."""

import secrets
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from quartermaster.cli.access import open_site
from quartermaster.model.errors import Unavailable
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.services.accounts.management import add_account
from quartermaster.services.capacity.pools import apply_pools


@dataclass(frozen=True)
class ScratchSite:
    data: Path
    url: str
    user: str
    password: str
    server: "subprocess.Popen[str]"


@contextmanager
def scratch_site(
    pools: Sequence[Pool], *, port: int = 0, settings: Settings | None = None
) -> Iterator[ScratchSite]:
    user, password = "demo", secrets.token_hex(12)
    with TemporaryDirectory(prefix="quartermaster-") as folder:
        data = Path(folder)
        with open_site(data, None, create=True) as site:
            apply_pools(site, pools, datetime.now(UTC), settings=settings)
            add_account(site, user, password)
        serve = [sys.executable, "-m", "quartermaster", "serve", f"--data={data}", f"--port={port}"]
        log = data / "server.log"
        with (
            log.open("w") as errors,
            subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=errors, text=True) as server,
        ):
            try:
                if not (server.stdout and (line := server.stdout.readline())):
                    raise Unavailable(f"The server did not start. {log.read_text().strip()}")
                yield ScratchSite(data, line.split()[-1], user, password, server)
            finally:
                server.terminate()
                # After Ctrl-C, Popen itself would wait for only a quarter of a second.
                server.wait()
