"""A real server from any installation, on any database."""

import subprocess
from contextlib import contextmanager

from tests.support.processes import RunningServer


@contextmanager
def launched(program, *flags, **options):
    command = [*program, "serve", "--port", "0", *flags]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True, **options
    ) as process:
        server = RunningServer(process)
        try:
            server.url = process.stdout.readline().removeprefix("Quartermaster listens on ").strip()
            assert server.url.startswith("http://127.0.0.1:")
            yield server
        finally:
            server.kill()
