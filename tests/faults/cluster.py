"""Three servers on one PostgreSQL, started again whenever they die."""

import os
import signal
import threading
from collections import Counter
from contextlib import suppress

from tests.support.processes import DidNotStart, eventually, launched

SERVERS = 3
RESTARTS = ("immediate", "fast", "crash")


class Cluster:
    def __init__(self, postgres, folder):
        self._postgres, self._folder = postgres, folder
        self._lock = threading.Lock()
        self._servers, self._stopping = [], False
        # By the server's process id.
        self.answers = Counter()

    def supervise(self, number):
        with (self._folder / f"server-{number}.log").open("w") as log:
            while not self._stopping:
                # A server does not start while its database is down.
                with (
                    suppress(DidNotStart),
                    launched("--database", self._postgres.url, stderr=log) as server,
                ):
                    with self._lock:
                        if self._stopping:
                            return
                        self._servers.append(server)
                    status = server.process.wait()
                    assert status == -signal.SIGKILL, f"A server ended by itself, with {status}"

    def stop(self):
        with self._lock:
            self._stopping = True
            while self._servers:
                self._servers.pop().kill()

    def any_server(self, random):
        assert not self._stopping, "The run has been given up."
        with self._lock:
            return random.choice(self._servers) if self._servers else None

    def address_of(self, path):
        """Return an address that is never called. Any server knows it by its path."""
        return f"http://site.invalid/services/{path}"

    def answered(self, server):
        with self._lock:
            self.answers[server.process.pid] += 1

    def answer_count(self):
        with self._lock:
            return self.answers.total()

    def answering(self):
        with self._lock:
            return [server for server in self._servers if self.answers[server.process.pid]]

    def kill_a_server(self, random):
        server = random.choice(self.answering())
        with self._lock:
            self._servers.remove(server)
        server.kill()

    def restart_the_database(self, how):
        postgres = self._postgres
        if how != "crash":
            postgres.stop(how)
            postgres.start()
            return
        # PostgreSQL then ends all its other processes, and recovers from its log.
        victim = postgres.process_of("walwriter")
        os.kill(victim, signal.SIGKILL)
        eventually(lambda: postgres.process_of("walwriter") not in (None, victim))
