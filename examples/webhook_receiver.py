"""A webhook back end to start from. It keeps its allotments in memory and prints each change.

python examples/webhook_receiver.py SECRET_FILE PORT

Put the calls to your switches, firewalls or storage into provide, withdraw and clean_up.
Keep `demand` up to date, and tenants get their bursts without asking.
"""

import base64
import hmac
import json
import sys
import time
from pathlib import Path
from wsgiref.simple_server import make_server

# A signed message older than this is taken for a replay.
TOLERANCE_SECONDS = 300
LARGEST_BODY = 1 << 20


class Receiver:
    """A WSGI application. Every call can come twice, and must then do no harm."""

    def __init__(self, secret):
        self.key = base64.b64decode(secret.strip().removeprefix("whsec_"))
        self.allotments = {}
        # By pool and then identity, all that each tenant wants now, in use or waiting.
        self.demand = {}

    def report(self, data):
        """A real receiver answers with what its devices have, not with what it remembers."""
        found = [each for each in self.allotments.values() if each["pool"] == data["pool"]]
        return "200 OK", {"allotments": found, "demand": self.demand.get(data["pool"], {})}

    def provide(self, data):
        print(f"{data['identity']} has {data['amount']:g} {data['units']} as {data['name']}")
        self.allotments[data["name"]] = data
        return "200 OK", {}

    def withdraw(self, data):
        """Answer "202 Accepted" while it is still under way."""
        print(f"{data['name']} is withdrawn")
        self.allotments.pop(data["name"], None)
        return "200 OK", {}

    def clean_up(self, data):
        print(f"What {data['name']} had is clean")
        return "200 OK", {}

    def __call__(self, environ, start_response):
        length = environ.get("CONTENT_LENGTH", "")
        body = environ["wsgi.input"].read(
            min(int(length), LARGEST_BODY) if length.isdecimal() else 0
        )
        if self.is_signed(environ, body):
            message = json.loads(body)
            handlers = {
                "allotments.report": self.report,
                "allotment.provide": self.provide,
                "allotment.withdraw": self.withdraw,
                "allotment.clean_up": self.clean_up,
            }
            status, answer = handlers[message["type"]](message["data"])
        else:
            status, answer = "401 Unauthorized", {"error": "The signature is wrong or too old."}
        start_response(status, [("Content-Type", "application/json")])
        return [json.dumps(answer).encode()]

    def is_signed(self, environ, body):
        id, timestamp, signatures = (
            environ.get(f"HTTP_WEBHOOK_{name}", "") for name in ("ID", "TIMESTAMP", "SIGNATURE")
        )
        if not timestamp.isdecimal() or abs(time.time() - float(timestamp)) > TOLERANCE_SECONDS:
            return False
        digest = hmac.digest(self.key, f"{id}.{timestamp}.".encode() + body, "sha256")
        expected = b"v1," + base64.b64encode(digest)
        return any(hmac.compare_digest(expected, each.encode()) for each in signatures.split())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    receiver = Receiver(Path(sys.argv[1]).read_text(encoding="utf-8-sig"))
    with make_server("127.0.0.1", int(sys.argv[2]), receiver) as server:
        server.serve_forever()
