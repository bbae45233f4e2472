"""A relay in front of a test's own PostgreSQL, which can cut a connection at any message."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

_SOCKET = ".s.PGSQL.5432"
# A pipeline begins with Parse or Bind, and the client waits only after a Sync or a Flush.
_OPENING, _CLOSING = (b"P", b"B"), (b"S\0\0\0\4", b"H\0\0\0\4")


class _Forwarder(socketserver.BaseRequestHandler):
    def handle(self):
        client, relay = self.request, self.server
        with socket.socket(socket.AF_UNIX) as database, suppress(ConnectionError):
            database.connect(relay.target)
            while True:
                source = select.select([client, database], [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    return
                # However a pipeline is split on its way, it counts as one message.
                while (
                    source is client and data.startswith(_OPENING) and not data.endswith(_CLOSING)
                ):
                    if not (more := client.recv(1 << 20)):
                        return
                    data += more
                if source is client and relay.is_due(data):
                    relay.cut = data
                    if relay.delivered:
                        database.sendall(data)
                        # The session ends once all of it has been run.
                        database.shutdown(socket.SHUT_WR)
                        while database.recv(1 << 20):
                            pass
                    return
                (database if source is client else client).sendall(data)


class Relay(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, folder, target):
        super().__init__(f"{folder}/{_SOCKET}", _Forwarder)
        self.folder, self.target = folder, f"{target}/{_SOCKET}"
        self.cut_at(None)

    def cut_at(self, message, delivered=False):
        """Cut at a message's number, counted from now, or at the first that holds these bytes.

        If it is `delivered`, only its answer is lost. `cut` will hold it.
        """
        self._left, self.delivered, self.cut = message, delivered, None

    def is_due(self, data):
        if isinstance(self._left, bytes):
            return self.cut is None and self._left in data
        if self._left is not None:
            self._left -= 1
        return self._left == -1


@contextmanager
def relay_to(postgres):
    with TemporaryDirectory(prefix="qm-relay-") as folder, Relay(folder, postgres.folder) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
