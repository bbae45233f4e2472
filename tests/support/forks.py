"""The real server, forked from a process that has loaded it: for tests that start it often."""

import multiprocessing
import os
import signal
import sys
import tempfile
from contextlib import suppress
from importlib import import_module

_START_SECONDS = 60
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["pytest", "quartermaster.cli", "quartermaster.server.http.serve"])


def _serve(data, output):
    os.setsid()
    # A killed server cannot remove its temporary files.
    tempfile.tempdir = str(data)
    with (data / "server.log").open("a") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    sys.argv = ["quartermaster", "serve", f"--data={data}", "--port=0"]
    with open(output.fileno(), "w", closefd=False) as sys.stdout:
        import_module("quartermaster.cli").main()


class ForkedServer:
    def __init__(self, data):
        ours, theirs = _FORKS.Pipe(duplex=False)
        self._output = ours
        self._process = _FORKS.Process(target=_serve, args=(data, theirs))
        self._process.start()
        theirs.close()
        self.pid = self._process.pid
        with open(ours.fileno(), closefd=False) as output:
            line = output.readline() if ours.poll(_START_SECONDS) else ""
        if not line.startswith("Quartermaster listens on "):
            self.kill()
            raise AssertionError(f"The server said {line!r}. {(data / 'server.log').read_text()}")
        self.url = line.split()[-1]

    def kill(self):
        """kill -9, for the master and its workers."""
        if not self._output.closed:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._process.join()
            self._output.close()
